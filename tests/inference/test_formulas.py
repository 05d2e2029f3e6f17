"""Designs against patsy's for rank and span, and against numpy for values."""

import numpy as np
import pandas as pd
import patsy
import pytest

from mrp_ei import InputError
from mrp_ei.inference.formula import parse
from mrp_ei.inference.terms import compile_terms, plain_matrix

_rng = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        name: _rng.choice(list(levels), 600)
        for name, levels in zip("abcg", ["pqr", "uv", "mn", "st"], strict=True)
    }
).assign(x=_rng.uniform(1, 9, 600), z=_rng.normal(size=600), k=_rng.integers(1, 4, 600))
PARTS = ["a", "b", "c", "x", "z", "C(k)", "I(z > 0)", "bs(x, df=4)", "C(k, Sum)"]


def compiled(text, rows=ROWS):
    return compile_terms(parse(text), rows, lambda factors: rows[factors].drop_duplicates(), "")


def design(text):
    terms = compiled(text)
    return terms.design(ROWS, terms.terms).toarray()


def assert_same_span(ours, theirs, text):
    rank = np.linalg.matrix_rank
    assert ours.shape[1] == theirs.shape[1], text
    assert rank(ours) == rank(theirs) == rank(np.hstack([ours, theirs])), text


def random_terms(rng, parts, depth):
    if not depth or rng.random() < 0.2:
        return str(rng.choice(parts))
    left, right = (random_terms(rng, parts, depth - 1) for _ in range(2))
    operator = rng.choice(["+", "+", "*", ":", "/", "-", "**"])
    if operator == "**":
        return f"(a + b + {left})**2"
    return f"({left} {operator} {right})" if rng.random() < 0.5 else f"{left} {operator} {right}"


def test_random_formulas_span_what_patsys_do_with_as_many_columns():
    rng, compared = np.random.default_rng(1), 0
    for _ in range(120):
        text = random_terms(rng, rng.choice(PARTS, 4, replace=False), 3)
        text += rng.choice(["", "", " - 1", " + 0"])
        try:
            theirs = np.asarray(patsy.dmatrix(text, ROWS))
        except patsy.PatsyError:  # It refuses to cross terms that cancel to nothing.
            continue
        if 0 < theirs.shape[1] < 100:
            assert_same_span(plain_matrix(parse(text), ROWS)[1], theirs, text)
            compared += 1
    assert compared > 90


@pytest.mark.parametrize("effects", ["1", "x", "x - 1", "0 + a", "a*b", "a:b:c", "a/x", "-1 + a:x"])
@pytest.mark.parametrize("bar", ["|", "||"])
def test_a_group_term_is_its_effects_within_each_group(effects, bar):
    inner, group = np.asarray(patsy.dmatrix(effects, ROWS)), ROWS["g"].to_numpy()[:, None]
    theirs = np.hstack([inner * (group == level) for level in "st"])
    assert_same_span(design(f"0 + ({effects} {bar} g)"), theirs, effects)


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("a*b - b:a", "a + b"),
        ("(a + b + c)^2", "a*b + a*c + b*c"),
        ("b %in% a", "a:b"),
        ("factor(k) + as.factor(k):x", "C(k) + C(k):x"),
        ("(1|a/b/c)", "(1|a) + (1|a:b) + (1|a:b:c)"),
        ("(x|factor(k)) + (1|k)", "(1|k) + (0 + x|k)"),
        ("{x^2} + I(x > 3 & x < 5)", "I(x**2) + I(3 < x < 5)"),
        ("bs(x, knots=c(3, 5)):a", "bs(x, df=5, knots=[3, 5]):a"),
    ],
)
def test_spellings_that_mean_the_same(text, same):
    assert_same_span(design(text), design(same), text)


def random_arithmetic(rng, depth):
    if not depth:
        return str(rng.choice(["x", "z", "2.0", "0.5", "((x > 3) * 1.0)"]))
    left, right = (random_arithmetic(rng, depth - 1) for _ in range(2))
    forms = ["{} + {}", "{} - {}", "{} * {}", "{} / x", "-{}**2", "({})", "-{} % 3", "2**-abs({})"]
    return rng.choice([*forms, "exp(-({})**2 / 10)", "{} // 2", "x**2**0.5 * {}"]).format(
        left, right
    )


def test_arithmetic_is_pythons():
    rng, names = np.random.default_rng(2), {"x": ROWS["x"], "z": ROWS["z"], "exp": np.exp}
    for _ in range(100):
        text = f"z + {random_arithmetic(rng, 3)}"
        ours = plain_matrix(parse(f"0 + I({text})"), ROWS)[1][:, 0]
        np.testing.assert_allclose(ours, eval(text, names), atol=1e-9, err_msg=text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I((x > 3) + (x > 5))", np.digitize(ROWS["x"], [3, 5])),
        ("I(a != 'Q')", ROWS["a"] != "q"),
        ("T(b, 'v')", ROWS["b"] == "u"),
        ("S(b)", np.where(ROWS["b"] == "u", 1, -1)),
        ("scale(log(x))", patsy.standardize(np.log(ROWS["x"]))),
        ("bs(x, df=5)", patsy.bs(ROWS["x"], df=5)),
        ("poly(x, 3, raw=TRUE)", np.vander(ROWS["x"], 4, increasing=True)[:, 1:]),
    ],
)
def test_values(text, expected):
    ours = plain_matrix(parse(text), ROWS)[1][:, 1:]
    np.testing.assert_allclose(ours, np.reshape(expected, (len(ROWS), -1)), atol=1e-9)


def test_polynomials_are_orthonormal():
    ours = plain_matrix(parse("poly(x, 4)"), ROWS)[1][:, 1:]
    theirs = np.linalg.qr(np.vander(ROWS["x"], 5, increasing=True))[0][:, 1:]
    np.testing.assert_allclose(np.abs(ours), np.abs(theirs), atol=1e-9)


def test_any_rows_are_coded_as_they_were_among_all():
    terms = compiled("C(k)*S(a) + T(b, 'v'):bs(x, df=4) + scale(z) + poly(x, 2) + (I(z > 0)|g)")
    whole = terms.design(ROWS, terms.terms).toarray()
    for few in (ROWS[:1], ROWS[ROWS["a"] == "r"]):
        np.testing.assert_allclose(terms.design(few, terms.terms).toarray(), whole[few.index])
    with pytest.raises(InputError, match="no level '7'"):
        terms.design(ROWS.assign(k=7), terms.terms)


@pytest.mark.parametrize(
    "text",
    ["y ~ open('f')", "y ~ I(np.load('f'))", "y ~ x.to_csv('f')", "y ~ scale(x, a=eval('1'))",
     "y ~ (1|C(g))", "y ~ x g", "y ~ (1|g", "y ~ `x", "y ~ x +", "log(y) ~ x", "", "y ~ 0",
     "y ~ x**2", "y ~ x^2", "y ~ 2*x", "y ~ x|g", "y ~ a:(1|g)", "y ~ (0|g)", "y ~ .", "y ~ x ~ z",
     "y ~ offset(x)", "y ~ I(x[0])", "y ~ I(1)", "y ~ log(bs(x))", "y ~ poly(x, z)", "y ~ C()",
     "cbind(y) ~ x", "y[] ~ x", "y ~ " + "(" * 2000, "y ~ " + "*".join("abcdefghijklmnop")],
    ids=lambda text: text[:30],
)  # fmt: skip
def test_bad_formulas_are_refused(text):
    with pytest.raises(InputError, match="the formula"):
        parse(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("log(a)", "holds labels"),
        ("I(a == 'w')", "not one of its labels"),
        ("I(log(z) > 0)", "not a number"),
        ("log(z)", "not a finite number"),
        ("C(a, 3)", "not a contrast"),
        ("bs(x, df=2)", "df must be"),
        ("C(x):C(z)", "too many"),
    ],
)
def test_terms_that_cannot_be_evaluated(text, message):
    with pytest.raises(InputError, match=message):
        compiled(text)

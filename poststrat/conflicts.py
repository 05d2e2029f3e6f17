"""Say which margins were missed, which contradict each other, and what to do about it."""

from collections import defaultdict

import numpy as np

from poststrat import labels
from poststrat.errors import InputError, plural
from poststrat.fitting import Fit
from poststrat.margins import Margin
from poststrat.newton import LEAST_TARGET

MOST_CONFLICTS = 3
# A margin and one of its categories.
_Party = tuple[int, int]


def report(fit: Fit) -> list[str]:
    """A sentence for each margin that was missed, and one for the rest."""
    notes, met = [], []
    for margin, miss, missed in zip(fit.margins, fit.misses, fit.missed, strict=True):
        if not missed.any():
            met.append(np.abs(miss).max())
            continue
        category, place = np.unravel_index(np.abs(miss).argmax(), miss.shape)
        target = margin.counts[category, place]
        notes.append(
            f"Margin '{margin.name}' is missed in {margin.among(missed)}. The "
            f"worst is {margin.describe(category)} in {margin.where(place)}: "
            f"{_people(target + miss[category, place])} for a target of {_people(target)}."
        )
    if met:
        which = "Every other margin" if notes else "Every margin"
        notes.append(f"{which} is met to within {max(*met, 1e-6):.1g} of a person.")
    return notes


def conflict(fit: Fit) -> InputError:
    """The error for margins that cannot be met, read from the misses of the nearest frame."""
    failed = [i for i, missed in enumerate(fit.missed) if missed.any()]
    if any(margin.level != "area" for margin in fit.margins):
        return _wide_conflict(fit, [fit.margins[i] for i in failed])
    areas = np.flatnonzero(np.any([fit.missed[i] for i in failed], axis=0))
    found: dict[tuple[_Party, ...], list[int]] = defaultdict(list)
    for area in areas.tolist():
        found[_parties(fit, [i for i in failed if fit.missed[i][area]], area)].append(area)
    commonest = sorted(found, key=lambda parties: -len(found[parties]))
    lines = [_explain(fit, parties, found[parties]) for parties in commonest[:MOST_CONFLICTS]]
    if rest := sum(len(found[parties]) for parties in commonest[MOST_CONFLICTS:]):
        lines.append(f"Other categories conflict in {plural(rest, 'area')}")
    margins = [fit.margins[i] for i, _ in commonest[0]]
    problem = f"the margins cannot all be met in {plural(len(areas), 'area')}"
    remedy = _remedies(fit, margins[0], [fit.margins[i] for i in failed])
    return InputError(margins[0].source, ".\n".join([problem, *lines]), remedy)


def _parties(fit: Fit, failed: list[int], area: int) -> tuple[_Party, ...]:
    """In each margin that had to give way, the category that gave most for its size."""
    strains = {}
    for i in failed:
        margin = fit.margins[i]
        sizes = margin.counts[:, area] + LEAST_TARGET * margin.counts[:, area].sum()
        strain = np.abs(fit.misses[i][:, area]) / sizes
        # Categories that give way together are strained alike: name the first, not the noisiest.
        strains[i] = int(np.argmax(strain > 0.99 * strain.max()))
    return tuple(strains.items())


def _explain(fit: Fit, parties: tuple[_Party, ...], areas: list[int]) -> str:
    margins = [fit.margins[i] for i, _ in parties]
    names = [fit.margins[i].describe(category) for i, category in parties]
    if len(set(names)) < len(names):
        names = [f"{name} in {m.source}" for name, m in zip(names, margins, strict=True)]
    # The people whom the margins would have to move between categories.
    gaps = np.sum([np.abs(fit.misses[i][:, areas]).sum(axis=0) / 2 for i, _ in parties], axis=0)
    shares, worst = gaps / margins[0].totals[areas], areas[int(gaps.argmax())]
    counts = [_people(fit.margins[i].counts[category, worst]) for i, category in parties]
    size = (
        f"in {plural(len(areas), 'area')}, by {_people(gaps.sum())} people in all and up to "
        f"{100 * shares.max():.2g}% of an area. The gap is widest in {margins[0].where(worst)}, at "
        f"{_people(gaps.max())}, where the margins count {' and '.join(counts)}"
    )
    if len(parties) == 1:
        return f"{names[0]} conflicts with the seed, which lacks such people, {size}"
    cause = _cause(fit, parties, names, worst) if len(parties) == 2 else ""
    return f"{' and '.join(names)} conflict {size}{cause}"


def _cause(fit: Fit, parties: tuple[_Party, ...], names: list[str], area: int) -> str:
    """How the seed ties two categories together, if that is simply said."""
    if _overlap([fit.margins[i] for i, _ in parties]):
        return ""
    held = fit.seed.weights[:, fit.seed.group_of[area]] > 0
    one, other = (fit.margins[i].category_of[held] == category for i, category in parties)
    if not (one & other).any():
        return ". In the seed, nobody has both"
    for inner, outer, (first, second) in ((one, other, names), (other, one, names[::-1])):
        if not (inner & ~outer).any():
            only = ", and nobody else does" if (inner == outer).all() else ""
            return f". In the seed, everyone with {first} has {second}{only}"
    return ""


def _wide_conflict(fit: Fit, failed: list[Margin]) -> InputError:
    opening = "the margins of areas and of wider places cannot all be met. In the nearest frame:"
    problem = "\n".join([opening, *report(fit)]).removesuffix(".")
    return InputError(failed[-1].source, problem, _remedies(fit, failed[0], failed))


def _overlap(margins: list[Margin]) -> bool:
    variables = [labels.key(variable) for margin in margins for variable in margin.variables]
    return len(set(variables)) < len(variables)


def _remedies(fit: Fit, first: Margin, involved: list[Margin]) -> str:
    remedies = {
        f"--rank {first.name}": "meet this margin first, and the others as nearly as it allows",
        "--nearest": "accept the nearest frame that can be built, and report its misses",
    }
    # Only then is the seed sure to be the cause.
    if fit.seed.seen.all() and not _overlap(involved):
        remedies["--smooth 0.01"] = "let in the combinations that the seed lacks, if they can exist"
    width = max(map(len, remedies))
    lines = [f"  {flag:{width}}  {effect}" for flag, effect in remedies.items()]
    return "\n".join(
        ["\nCorrect the tables, leave a margin out (--use), or choose one of:", *lines]
    )


def _people(count: float) -> str:
    return f"{count:,.0f}" if count >= 100 else f"{max(round(count, 6), 0):.3g}"

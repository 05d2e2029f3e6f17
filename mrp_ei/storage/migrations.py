"""Records of earlier formats, as they would be written now."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from poststrat import InputError
from poststrat.io import read_table

FORMAT_VERSION = 3
# A comparison in brackets that is not a call's or a product's, and the sign between two.
_TEST, _PLUS = r"(?<![\w*/])(?<![*/] )\([^()]*(?:[<>]|[=!]=)[^()]*\)(?!\s*[*/])", r"\)\s*\+\s*\("


def migrated(saved: dict[str, Any]) -> dict[str, Any]:
    if saved["format_version"] < 2 and saved["command"] == "estimate":
        absent: dict[str, Any] = {"exclude": [], "calibrated": None, "survey_error": 0.0}
        saved = saved | {"settings": absent | saved["settings"]}
    if saved["format_version"] < 3:
        saved = saved | {"kind": _kind(saved["command"], saved["settings"])}
        if saved["kind"] == "transfers":
            method = saved["settings"]["method"]
            found = {"classical": method != "auto", "unbounded": method.startswith("goodman")}
            saved["diagnostics"] = saved["diagnostics"] | found
    return saved


def respelt_formula(text: str) -> str:
    """Before format 3, `x**2` as a term was `x`, and `-x**2` in a call was `(-x)**2`.

    A sum of comparisons was true if any of them was.
    """

    def power(found: re.Match[str]) -> str:
        before = text[: found.start()]
        return found[0] if before.count("(") > before.count(")") or "{" in before else found[1]

    text = re.sub(
        rf"{_TEST}(\s*\+\s*{_TEST})+", lambda m: f"({re.sub(_PLUS, ') or (', m[0])})", text
    )
    text = re.sub(r"(\w+)\s*\*\*\s*\d+", power, text)
    return re.sub(r"(?<=[({,*/])\s*-\s*(\w+|\([^()]*\))\s*\*\*", r"(-\1)**", text)


def saved_terms(folder: Path) -> list[str]:
    """The coefficients of an exit poll in format 2, whose formulas were coded by other rules.

    Only its table of them says which columns they were.
    """
    with suppress(InputError):
        table = read_table(folder / "coefficients.csv", "coefficients", ["term"])
        return list(table.rows[table.require("term")].unique())
    return []


def _kind(command: str, settings: dict[str, Any]) -> str | None:
    if command == "estimate" and isinstance(settings["formula"], str):
        return "average" if settings.get("family") == "continuous" else "opinion"
    if command == "transfers" and settings["method"] == "bounds":
        return "bounds"
    return command if command in ("transfers", "exit-poll") else None

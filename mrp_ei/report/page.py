"""Put sections together as one page, or one result as a notebook's output."""

import json
import os
import warnings
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path, PureWindowsPath
from typing import TypeAlias

import jinja2

from mrp_ei.exitpoll.result import ExitPoll
from mrp_ei.mrp.result import Opinion
from mrp_ei.plot import views
from mrp_ei.plot.colours import Colours, palette
from mrp_ei.plot.hexes import MOST_DERIVED, hexagons, read_hexjson
from mrp_ei.plot.layout import outlines
from mrp_ei.report import groups, opinion, polls, transfers
from mrp_ei.report.parts import Look, Section
from mrp_ei.results.record import Record
from mrp_ei.results.transfers import Transfers
from mrp_ei.rxc.comparison import Comparison
from mrp_ei.rxc.contests import Contests
from poststrat import DataWarning, Frame, InputError, labels
from poststrat.errors import listing
from poststrat.geography.boundaries import Shapes
from poststrat.io import staging

Reported: TypeAlias = views.Shown | Mapping[str, Transfers] | Comparison | Contests

# Rows of a table that are shown before a reader asks for more.
FIRST_ROWS = 12


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mrp_ei.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    templates.filters["setting"] = _setting
    # A published report should not give away the folders of the machine that made it.
    templates.filters["file_name"] = lambda name: PureWindowsPath(name).name
    return templates


def _setting(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def write(
    path: str | os.PathLike[str],
    *results: Reported,
    frame: Frame | None = None,
    title: str | None = None,
    boundaries: "Shapes | None" = None,
    hexes: str | os.PathLike[str] | None = None,
    colours: Colours = None,
) -> Path:
    """Write the results as one offline HTML file, which appears whole or not at all.

    A dict of `Transfers` holds several methods or contests by name. `boundaries` and `hexes` (a
    HexJSON file) give maps of an `Opinion`. `colours` maps options to colours.
    """
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(str(path), "a report cannot be written here", "Name a file ending .html.")
    parts = [r.results if isinstance(r, Comparison | Contests) else r for r in results]
    single = [r for part in parts for r in (part.values() if isinstance(part, Mapping) else [part])]
    for result in single:
        _check(result)
    if not single and frame is None:
        raise InputError(str(path), "there is nothing to report", "Give at least one result.")
    look = _look(single, boundaries, hexes, colours)
    sections: list[Section] = []
    for part in parts:
        if isinstance(part, Opinion):
            sections.append(opinion.section(part, look))
        elif isinstance(part, ExitPoll):
            sections.append(polls.section(part, look))
        else:
            sections += transfers.sections(
                {"": part} if isinstance(part, Transfers) else part, look
            )
    if frame is not None:
        sections.append(polls.frame_section(frame))
    _add_remarks(sections)
    page = (
        _templates()
        .get_template("report.html")
        .render(
            title=title or "How people voted",
            sections=sections,
            data=_data(sections, look),
            has_places=any(table.card for section in sections for table in section.tables),
            warned=any(record.warnings for s in sections for record in s.records.values()),
            levels=sorted({f"{100 * r.record.settings['level']:g}%" for r in single}),
            first_rows=FIRST_ROWS,
            version=version("mrp-ei"),
        )
    )
    with staging(path.parent) as folder:
        (folder / path.name).write_text(page, encoding="utf-8")
        (folder / path.name).replace(path)
    return path


def _data(sections: list[Section], look: Look) -> dict[str, object]:
    """What the page's script needs. Each cell is a place in `texts`, as most texts repeat."""
    texts: dict[str, int] = {}
    tables = [
        vars(table)
        | {
            "section": section.title,
            "rows": [[texts.setdefault(cell, len(texts)) for cell in row] for row in table.rows],
        }
        for section in sections
        for table in section.tables
    ]
    return {
        "tables": tables,
        "texts": list(texts),
        "colours": look.colours,
        "firstRows": FIRST_ROWS,
    }


def _check(result: object) -> None:
    if not isinstance(result, views.Shown):
        remedy = "Give results of estimate, transfers or exit_poll, or load() a saved one."
        raise InputError("the report", f"a {type(result).__name__} is not a result", remedy)


def _look(
    results: list[views.Shown],
    boundaries: "Shapes | None",
    hexes: str | os.PathLike[str] | None,
    colours: Colours,
) -> Look:
    shades = palette(*results, colours=colours)
    if unused := [name for name in colours or {} if labels.locate([name], shades)[0] < 0]:
        words = f"colours: there is no option {listing(unused)}. {labels.hint(unused[0], shades)}"
        warnings.warn(words.strip(), DataWarning, stacklevel=3)
    shapes = None if boundaries is None else outlines(boundaries)
    cells = None if hexes is None else read_hexjson(hexes)
    opinions = [result for result in results if isinstance(result, Opinion)]
    for layout in filter(None, (shapes, cells)):
        for result in opinions:
            layout.rows(views.by_area(result)["area"].unique().tolist())
    if opinions and shapes and not cells and len(shapes.areas) <= MOST_DERIVED:
        cells = hexagons(shapes)
    names = (cells.names if cells else {}) | (shapes.names if shapes else {})
    return Look(shades, shapes, cells, {labels.key(area): name for area, name in names.items()})


def _add_remarks(sections: list[Section]) -> None:
    """Add each fit's warnings and notes, once, to the first section that rests on it."""
    seen = set()
    for section in sections:
        for name, record in section.records.items():
            prefix = f"{name}: " if name else ""
            files = tuple(sorted(file["sha256"] for file in record.inputs.values()))
            warned, noted = (
                [prefix + _without_folders(w, record) for w in words if (files, w) not in seen]
                for words in (record.warnings, record.notes)
            )
            section.warnings += warned
            section.diagnostics = section.diagnostics + noted
            seen |= {(files, words) for words in (*record.warnings, *record.notes)}


def _without_folders(words: str, record: Record) -> str:
    for file in record.inputs.values():
        words = words.replace(file["name"], PureWindowsPath(file["name"]).name)
    return words


def fragment(result: views.Shown) -> str:
    """A result's findings and main table as a little HTML, without scripts or pictures."""
    _check(result)
    if isinstance(result, Opinion):
        basis, words = opinion.basis(result), opinion.findings(result, Look({}))
        tables = [opinion.national_table(result)]
    elif isinstance(result, ExitPoll):
        basis, words = polls.basis(result), polls.findings(result)
        tables = groups.group_table(result, result.record.settings["by"])
    else:
        basis, words = transfers.basis(result), transfers.findings(result)
        tables = [transfers.overview(result)]
    template = _templates().get_template("fragment.html")
    return template.render(
        basis=basis, findings=words, tables=tables, warnings=result.record.warnings
    )

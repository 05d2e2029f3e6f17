"""Put sections together as one page, or one result as a notebook's output."""

import datetime
import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, TypeAlias

import jinja2

from mrp_ei.exitpoll.result import ExitPoll
from mrp_ei.mrp.result import Opinion
from mrp_ei.plot import views
from mrp_ei.plot.colours import Colours, palette
from mrp_ei.plot.hexes import MOST_DERIVED, hexagons, read_hexjson
from mrp_ei.plot.layout import names_in, outlines
from mrp_ei.report import (
    exit_poll,
    grids,
    groups,
    maps,
    opinion,
    population,
    provenance,
    rights,
    transfers,
)
from mrp_ei.report.parts import Figure, Look, Section, joined
from mrp_ei.results.transfers import Transfers
from mrp_ei.rights.result import VotingRights
from mrp_ei.rxc.comparison import Comparison, Contests
from mrp_ei.storage.record import Record
from poststrat import DataWarning, Frame, InputError, labels
from poststrat.errors import listing
from poststrat.geography.boundaries import Shapes
from poststrat.io import Source, read_table, staging
from poststrat.labels import choose

Reported: TypeAlias = views.Shown | Mapping[str, views.Shown] | Comparison | Contests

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
    templates.filters["described"] = provenance.describe
    templates.filters["kind"] = lambda figure: type(figure).__name__.lower()
    templates.filters["runs"] = _runs
    return templates


def _runs(figures: list[Figure]) -> list[list[Figure]]:
    """Neighbours of one kind, which share a row of the page."""
    kinds = groupby(figures, lambda figure: (type(figure), getattr(figure, "ramp", False)))
    return [list(run) for _, run in kinds]


def write(
    path: str | os.PathLike[str],
    *results: Reported,
    frame: Frame | None = None,
    title: str | None = None,
    boundaries: "Shapes | None" = None,
    hexes: str | os.PathLike[str] | None = None,
    colours: Colours = None,
    names: Source | None = None,
    front: Literal["seats", "issue"] | None = None,
    frame_record: Record | None = None,
) -> Path:
    """Write results as one offline HTML file, which appears whole or not at all.

    Parameters
    ----------
    path
        The file, ending in `.html`.
    *results
        Each gets a page. A dict holds several methods, contests or scenarios by name.
    frame
        A population to describe.
    title
        The heading. By default it names the job.
    boundaries, hexes
        Shapes with an `area` column, and a HexJSON file, for maps of opinion.
    colours
        Colours by option.
    names
        A table of `area` and `name`, where areas or districts are codes.
    front
        Whether opinion opens as a forecast of `"seats"` or as a poll on an `"issue"`. By default,
        a choice among parties or candidates is a forecast.
    frame_record
        How the frame was made, for the methods page.

    Returns
    -------
    Path
        The file.

    Examples
    --------
    >>> from mrp_ei import report
    >>> report.write("report.html", flows, title="A simulated election").name
    'report.html'
    """
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(str(path), "a report cannot be written here", "Name a file ending .html.")
    given = [r.results if isinstance(r, Comparison | Contests) else r for r in results]
    parts = [part if isinstance(part, Mapping) else {"": part} for part in given]
    single = [result for part in parts for result in part.values()]
    for result in single:
        _check(result)
    if not single and frame is None:
        raise InputError(str(path), "there is nothing to report", "Give at least one result.")
    look = _look(single, boundaries, hexes, colours)
    if names is not None:
        table = read_table(names, "names", ["area"])
        if not (given_names := names_in(table)):
            table.require("name")
        look = replace(look, names=look.names | {labels.key(a): n for a, n in given_names.items()})
    if front is not None:
        look = replace(look, front=choose("the report", "front", front, ["seats", "issue"]))
    sections = [section for part in parts for section in _sections(part, look)]
    if frame is not None:
        sections.append(population.section(frame, frame_record, look))
    _add_remarks(sections)
    fronts = [section for section in sections if not section.detail] or sections
    layouts = filter(None, (look.outlines, look.hexagons))
    jobs = joined(list(dict.fromkeys(section.job for section in fronts)))
    template = _templates().get_template("report.html")
    page = template.render(
        title=title or jobs.capitalize(),
        sections=sections,
        summarised=len(fronts) > 1,
        drawings={drawing.name: drawing for drawing in map(maps.drawing, layouts)},
        data=_data(sections, look),
        has_places=any(table.card for section in sections for table in section.tables),
        levels=sorted({f"{100 * r.settings.level:g}%" for r in single}),
        first_rows=FIRST_ROWS,
        version=version("mrp-ei"),
        date=datetime.date.today(),
    )
    with staging(path.parent) as folder:
        (folder / path.name).write_text(page, encoding="utf-8")
        (folder / path.name).replace(path)
    return path


def _sections(named: Mapping[str, Any], look: Look) -> list[Section]:
    if all(isinstance(result, Transfers) for result in named.values()):
        return transfers.sections(named, look)
    pages = []
    for name, result in named.items():
        if isinstance(result, Opinion):
            pages += opinion.sections(result, look, name)
        elif isinstance(result, VotingRights):
            pages.append(rights.section(result, look))
        elif isinstance(result, ExitPoll):
            pages.append(exit_poll.section(result, look))
        else:
            pages.append(transfers.section(result, look, name))
    return pages


def _data(sections: list[Section], look: Look) -> dict[str, object]:
    """What the page's script needs. Each cell is a place in `texts`, as most texts repeat."""
    texts: dict[str, int] = {}
    tables = [
        vars(table)
        | {
            "section": section.title,
            "covers": section.covers,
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
        remedy = "Give a result, such as that of estimate or transfers, or load() a saved one."
        raise InputError("the report", f"a {type(result).__name__} is not a result", remedy)


def _look(
    results: list[views.Shown],
    boundaries: "Shapes | None",
    hexes: str | os.PathLike[str] | None,
    colours: Colours,
) -> Look:
    shades = palette(*results, colours=colours)
    if unused := [name for name in colours or {} if not labels.among(name, shades)]:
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
    names = {labels.key(area): name for area, name in names.items()}
    return Look(shades, shapes, cells, names, max(map(views.places, results), key=len, default=[]))


def _add_remarks(sections: list[Section]) -> None:
    """Add each fit's warnings and notes, once, to the first section that rests on it."""
    seen = set[tuple[tuple[str, ...], str]]()
    for section in sections:
        section.diagnostics = list(section.diagnostics)
        for name, record in section.records.items():
            prefix = f"{name}: " if name else ""
            files = tuple(sorted(file["sha256"] for file in record.inputs.values()))
            fresh = (w for w in (*record.warnings, *record.notes) if (files, w) not in seen)
            said = {words: prefix + provenance.without_folders(words, record) for words in fresh}
            warned, noted = (
                [said[w] for w in own if w in said] for own in (record.warnings, record.notes)
            )
            section.warnings += warned
            section.diagnostics += [words for words in noted if words not in section.findings]
            seen |= {(files, words) for words in said}


def fragment(result: views.Shown) -> str:
    """A result's findings and main table as a little HTML, without scripts or pictures.

    Parameters
    ----------
    result
        From `estimate`, `transfers`, `exit_poll` or `load`.

    Returns
    -------
    str
        What a notebook shows for the result.

    Examples
    --------
    >>> from mrp_ei import report
    >>> html = report.fragment(flows)
    """
    _check(result)
    look = Look({})
    if isinstance(result, Opinion):
        page, tables = opinion.opening(result, look), [opinion.main_table(result, look)]
    elif isinstance(result, VotingRights):
        page, tables = rights.opening(result), rights.preferred_table(result)
    elif isinstance(result, ExitPoll):
        page = exit_poll.opening(result, look)
        tables = groups.group_table(result, result.settings.by)
    else:
        page, tables = transfers.opening(result, look), [grids.overview(result)]
    template = _templates().get_template("fragment.html")
    return template.render(page=page, tables=tables, warnings=result.record.warnings)

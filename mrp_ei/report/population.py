"""The page on a population frame."""

import pandas as pd

from mrp_ei.plot.digits import number, people, percent
from mrp_ei.report.parts import Look, Section, Table, joined
from mrp_ei.report.provenance import without_folders
from mrp_ei.storage.record import Record
from poststrat import Frame


def section(frame: Frame, record: Record | None, look: Look) -> Section:
    everyone, by_cell = frame.counts.sum(), pd.Series(frame.counts.sum(axis=0))
    variables = sorted(frame.variables)
    covers = f"People in {look.extent(frame.areas['area'].tolist(), 'area')}"
    headline = f"The frame holds {number(everyone)} people"
    headline += f", by {joined(variables)}." if variables else "."
    basis = f"Counted in {len(frame.cells):,} cells for each area"
    notes = [without_folders(note, record) if record else note for note in frame.notes]
    page = Section("Population", "Population", headline, covers, basis, notes)
    page.detail, page.records = True, {"": record} if record else {}
    if record:
        page.method = "Raking (iterative proportional fitting) of a seed to each area's margins."
    if variables:
        margins = {v: by_cell.groupby(frame.cells[v].array).sum() for v in variables}
        counts = pd.concat(margins)
        table = pd.DataFrame({"share": counts / everyone, "count": counts})
        names = {"Variable": [v for v, _ in counts.index], "Group": [g for _, g in counts.index]}
        numbers = {
            "Share": [percent(share, 1) for share in table["share"]],
            "People": list(map(people, table["count"])),
        }
        page.tables = [Table.of("People in the frame", names, numbers, table)]
    return page

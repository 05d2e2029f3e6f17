"""Draw the README's two pictures from the demo's simulated country, into docs/images."""

import tempfile
from pathlib import Path

import matplotlib

import mrp_ei
from mrp_ei import plot

ROOT = Path(__file__).parents[1]
SIZE, DPI = (5.6, 4.8), 130

matplotlib.use("agg")
with tempfile.TemporaryDirectory() as folder:
    made = mrp_ei.run(ROOT / "data" / "example" / "project.toml", folder)
opinion, flows = made.opinion, made.transfers[""]
colours = plot.palette(opinion, flows)
pictures = {
    "seats.png": (plot.ranked(opinion, colours=colours), "Support in each simulated seat"),
    "flows.png": (plot.flows(flows, colours=colours), "Moves between two simulated elections"),
}
for name, (ax, title) in pictures.items():
    path = ROOT / "docs" / "images" / name
    ax.figure.set_size_inches(SIZE)
    ax.figure.suptitle(title, x=0.01, ha="left", fontweight="bold", fontsize=11)
    ax.figure.savefig(path, dpi=DPI, metadata={"Software": None})
    print(f"{path.relative_to(ROOT)}: {path.stat().st_size / 1000:.0f} KB")

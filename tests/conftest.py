import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture
def real():
    """real("nz_2005", "from") is the path of that table."""
    folder = Path(os.environ.get("MRP_EI_DATA", ""))
    if not (folder / "nz_2005").is_dir():
        pytest.skip("needs the real data: set MRP_EI_DATA (see data/README.md)")
    return lambda name, table: next((folder / name).glob(f"{table}.*"))


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run mrp-ei in this process. Returns the exit code, and what it printed."""
    from mrp_ei.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mrp-ei", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        return stopped.value.code, printed.out + printed.err

    return run

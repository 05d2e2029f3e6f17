import pytest
import shown

from mrp_ei import report


@pytest.fixture(scope="session")
def full(tmp_path_factory):
    results = shown.opinion(), {"": shown.flows()}, shown.exit_poll()
    return report.write(
        tmp_path_factory.mktemp("report") / "report.html",
        *results,
        frame=shown.opinion().model.frame,
        title=f"</title>{shown.SCRIPT}",
        boundaries=shown.squares(),
        colours={"māori": "#123456"},
    )

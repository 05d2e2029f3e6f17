"""An interrupt, a full disk or a failing step leaves the output folder as it was."""

import errno
import itertools
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from simulated import EXAMPLE, election

import mrp_ei
from mrp_ei import InputError
from mrp_ei.storage import netcdf
from mrp_ei.storage.folder import publishing
from mrp_ei.storage.record import Record

FULL = OSError(errno.ENOSPC, "No space left on device")


def contents(folder):
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def publish(folder, text, names):
    with publishing(folder, "run") as scratch:
        for name in names:
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_text(text)
        Record("run", {}, 0, {}).write(scratch)


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), FULL])
@pytest.mark.parametrize("done", [True, False])
def test_a_fault_at_any_move_restores_the_earlier_results(tmp_path, monkeypatch, fault, done):
    publish(tmp_path, "old", ["a.csv", "gone.csv", "first/a.csv"])
    (tmp_path / "mine.txt").write_text("mine")
    earlier, move = contents(tmp_path), Path.replace
    for failing in itertools.count():
        calls = itertools.count()

        def faulty(source, target, calls=calls, failing=failing):
            fails = next(calls) == failing
            if done or not fails:
                move(source, target)
            if fails:
                # A process killed here would leave the old results, the new, or no run.json.
                texts = {path.read_text() for path in tmp_path.glob("[!.]*.csv")}
                assert len(texts) == 1 or not (tmp_path / "run.json").exists()
                raise fault

        monkeypatch.setattr(Path, "replace", faulty)
        try:
            publish(tmp_path, "new", ["a.csv", "second/a.csv"])
            break
        except type(fault):
            assert contents(tmp_path) == earlier
    assert failing == 7
    assert sorted(p.name for p in tmp_path.iterdir()) == ["a.csv", "mine.txt", "run.json", "second"]


def test_a_folder_in_the_way_is_kept(tmp_path):
    (tmp_path / "a.csv").mkdir()
    with pytest.raises(InputError, match="is a folder"):
        publish(tmp_path, "new", ["a.csv"])
    assert list(contents(tmp_path)) == [Path("a.csv")]


def full_disk(path, *_):
    path.write_bytes(b"half")
    raise FULL


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (full_disk, 1),
        (lambda *_: signal.raise_signal(signal.SIGINT), 130),
        (lambda *_: signal.raise_signal(signal.SIGTERM), 143),
    ],
)
@pytest.mark.parametrize("methods", [["bounds"], ["bounds", "goodman"]])
def test_a_command_that_is_stopped_changes_nothing(
    cli, tmp_path, monkeypatch, fault, status, methods
):
    monkeypatch.chdir(tmp_path)
    before, after, _ = election(units=5)
    before.to_csv("a.csv", index=False)
    after.to_csv("b.csv", index=False)
    mrp_ei.transfers(before, after, method="goodman").save("out")
    earlier = contents(tmp_path)
    monkeypatch.setattr(netcdf, "write", fault)
    for out in ("out", "fresh"):
        code, printed = cli(
            "transfers", "a.csv", "b.csv", *(f"--method={m}" for m in methods), "--out", out
        )
        assert code == status
        assert status != 1 or f"not saved to {out}." in printed
        assert contents(tmp_path) == earlier


def test_a_frame_overwrites_only_an_earlier_frame(cli, tmp_path):
    survey, out = (EXAMPLE / "survey.csv").read_bytes(), tmp_path / "mine.csv"
    command = ["frame", EXAMPLE / "seed.csv", EXAMPLE / "margins.csv", "--out", out]
    out.write_bytes(survey)
    assert cli(*command)[0] == cli(*command)[0] == 0
    assert [path.read_bytes() for path in tmp_path.glob("*kept*")] == [survey]
    assert cli("frame", out, "--out", out)[0] == 2


@pytest.mark.parametrize("name", ["{}.csv", "{}/votes.csv"])
def test_a_rerun_follows_a_renamed_contest(tmp_path, name):
    before, after, _ = election(districts=1, units=8)
    before.to_csv(tmp_path / "groups.csv", index=False)
    for contests in (["mayor", "council"], ["mayor", "board"]):
        files = [name.format(contest) for contest in contests]
        for file in files:
            (tmp_path / file).parent.mkdir(exist_ok=True)
            after.to_csv(tmp_path / file, index=False)
        project = f"[transfers]\nfrom = 'groups.csv'\nto = {files}\nmethod = 'goodman'"
        (tmp_path / "project.toml").write_text(project)
        assert list(mrp_ei.check(tmp_path / "project.toml").errors["transfers"]) == []
        assert list(mrp_ei.run(tmp_path / "project.toml").transfers) == contests


def test_a_signal_ends_a_command_that_is_deep_in_compiled_code(tmp_path):
    code = """if True:
        import os, signal, sys, threading
        from mrp_ei.cli.stopping import stoppable, watch_signals
        from mrp_ei.runtime import Scratch, parallel_map

        def work(_):
            os.kill(os.getpid(), signal.SIGTERM)
            threading.Event().wait()

        watch_signals()
        with stoppable(), Scratch(sys.argv[1]):
            parallel_map(work, [0, 1], threads=2)
    """
    assert subprocess.run([sys.executable, "-c", code, tmp_path], timeout=60).returncode == 143
    assert not any(tmp_path.iterdir())

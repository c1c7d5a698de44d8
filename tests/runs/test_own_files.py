"""A user's own files are never touched, whatever their names."""

from pathlib import Path

import pytest

from scripts.confounded_grid import confounded_grid

pytestmark = pytest.mark.usefixtures("without_figures")
RUN = ("run", "model=regression", "intervention=shift", "dataset.length=60", "checks=none")
SWEEP = (*RUN, "-m", "hydra/launcher=basic", "seed=0,1")
LOOKS_FAILED = {"error.txt": "mine", "report.html": "mine", ".partial-draft.docx": "mine"}


def place(files):
    for name, text in files.items():
        Path("mine", name).parent.mkdir(parents=True, exist_ok=True)
        Path("mine", name).write_text(text)


def contents():
    files = (path for path in Path("mine").rglob("*") if path.is_file())
    return {path.relative_to("mine").as_posix(): path.read_text() for path in files}


@pytest.mark.parametrize(
    ("command", "files"),
    [
        (RUN, {"settings.json": '{"theme": "dark"}', **LOOKS_FAILED}),
        (RUN, {"settings.json": "// with comments", **LOOKS_FAILED}),
        (RUN, {"settings.json": "null"}),
        (RUN, {"scevae.log": "mine"}),
        (RUN, {".lock": "mine"}),
        (SWEEP, {"sweep.json": '{"method": "grid"}'}),
        (SWEEP, {"sweep.json": '{"swept": [], "jobs": []}', "report.html": "mine"}),
        (SWEEP, {"sweep.json": "[1]"}),
        (SWEEP, {"1/settings.json": "{}", "1/error.txt": "mine"}),
        (("report", "mine"), {"sweep.json": '{"jobs": [1]}', "report.html": "mine"}),
        (("report", "mine"), {"metrics.json": '{"format_version": 1}', "report.html": "mine"}),
        (("reproduce", "fig4", "--out", "mine"), {"report.html": "mine"}),
        (("reproduce", "fig4", "--out", "mine"), {"fig4.png": "mine"}),
    ],
)
def test_a_folder_with_files_of_our_names_is_refused_untouched(scevae, command, files):
    place(files)
    folders = ["hydra.run.dir=mine", "hydra.sweep.dir=mine"] if command[0] == "run" else []
    done = scevae(*command, *folders)
    assert contents() == files
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "delete" not in done.stderr


def test_only_our_own_partial_files_are_cleared(scevae):
    ours = f".partial-{'0' * 32}.nc"
    place(dict.fromkeys([ours, ".partial-draft.docx", "fits/.partial-notes"], "text"))
    assert scevae(*RUN, "hydra.run.dir=mine").returncode == 0
    assert scevae("clear-cache", "mine").returncode == 0
    left = {path.name for path in Path("mine").rglob(".partial-*")}
    assert left == {".partial-draft.docx", ".partial-notes"}


def test_a_joined_map_does_not_replace_a_folder_of_its_name(scevae):
    confounded_grid(1, 2, 60).to_netcdf("grid.nc")
    place({"map-0/report.html": "mine"})
    done = scevae(
        *("run", "dataset=file", "dataset.path=grid.nc", "dataset.space=cells", "model=regression"),
        *("dataset.cause=w", "dataset.effect=y", "seed=0,1", "tiles=2", "hydra/launcher=basic"),
        "hydra.sweep.dir=mine",
    )
    assert Path("mine/map-0/report.html").read_text() == "mine"
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


def test_a_reproduction_without_sweeps_may_be_made_again(scevae):
    for _ in range(2):
        assert scevae("reproduce", "fig4", "--out", "mine").returncode == 0

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from scevae_cli.errors import UserError
from scevae_cli.runs.atomic import write_atomically
from scevae_cli.runs.pool import Pool, Task, available_cores


def act(what, progress):
    if what == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if what == "refuse":
        raise UserError("no")
    return 1 / 0 if what == "crash" else os.getpid()


def meet(mine, theirs, share, progress):
    """Ends only if the task with the paths swapped runs at the same time."""
    mine.touch()
    progress(share)
    for _ in range(3000):
        if theirs.exists():
            return True
        time.sleep(0.01)
    return False


def write_forever(path, progress):
    with write_atomically(path) as partial:
        partial.write_text("half")
        while True:
            with suppress(BaseException):  # as a finaliser does
                progress(1.0)
                time.sleep(600)


def run(size, tasks):
    with Pool(size) as pool:
        return dict(pool.run(tasks, lambda _: None))


def test_a_worker_outlives_errors_and_is_replaced_when_it_dies():
    done = run(1, [Task(act, (what,)) for what in ("pid", "refuse", "crash", "pid", "die", "pid")])
    assert done[0] == done[3] != done[5]
    assert (done[1].message, done[1].exit_status) == ("no", 2)
    assert ("1 / 0" in done[2].trace, done[2].exit_status) == (True, 1)
    assert "signal 9" in done[4].message


def test_a_waiting_task_lets_later_ones_pass(tmp_path):
    a, b = tmp_path / "a", tmp_path / "b"
    done = run(2, [Task(meet, (a, b, 0.5)), Task(act, ("pid",), after=0), Task(meet, (b, a, 0.5))])
    assert done[0]
    assert done[2]


def test_a_task_is_released_when_the_one_before_reports_its_whole_share(tmp_path):
    a, b = tmp_path / "a", tmp_path / "b"
    assert run(2, [Task(meet, (a, b, 1)), Task(meet, (b, a, 1), after=0)]) == {0: True, 1: True}


def test_gpu_tasks_share_one_process():
    assert len(set(run(2, [Task(act, ("pid",), on_gpu=True)] * 3).values())) == 1


def test_leaving_the_pool_removes_a_file_that_is_being_written(tmp_path):
    with Pool(2) as pool:
        tasks = [Task(write_forever, (tmp_path / "out",)), Task(act, ("pid",), after=0)]
        next(pool.run(tasks, lambda _: None))
        assert len(list(tmp_path.iterdir())) == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="only there are workers forked")
@pytest.mark.parametrize(
    ("before", "forked"),
    [
        ("", True),
        ("sys.modules['torch'] = sys", False),
        ("threading.Thread(target=threading.Event().wait, daemon=True).start()", False),
    ],
)
def test_workers_share_their_parents_imports_only_where_a_fork_is_safe(before, forked):
    script = (
        "import sys, threading\nfrom scevae_cli.runs.pool import Pool\n"
        f"{before}\nwith Pool(1, shared=['this']): pass"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stdout.count(b"The Zen of Python") == forked


def test_the_cores_follow_the_affinity(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0}, raising=False)
    assert available_cores() == 1

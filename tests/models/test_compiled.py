import os
import subprocess
import sys

KERNEL = """
import constants
from constants import GAIN
from scevae_cli.models.compiled import compiled

@compiled(uses=constants)
def gain():
    return GAIN

print(gain(), sum(gain.stats.cache_hits.values()))
"""


def value_and_cache_hits(folder, gain):
    (folder / "constants.py").write_text(f"GAIN = {gain}\n")
    if not (folder / "kernel.py").exists():
        (folder / "kernel.py").write_text(KERNEL)
    caches = {"HOME": str(folder / "home"), "XDG_CACHE_HOME": str(folder / "home")}
    environment = {**os.environ, **caches, "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-B", "kernel.py"]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).split()


def test_the_cache_is_used_until_the_other_module_changes(tmp_path):
    found = [value_and_cache_hits(tmp_path, gain) for gain in (1, 1, 2)]
    assert found == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    for name in ("__pycache__", "home"):  # a file in the folder's place stops root too
        (tmp_path / name).touch()
    assert value_and_cache_hits(tmp_path, 3) == ["3", "0"]

import os
import platform
import subprocess
import sys

import pytest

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


# As if the other node started at the same moment, and so also found the index empty.
AT_ONCE = """
import sys
from llvmlite import binding
from numba.core.caching import IndexDataCacheFile

binding.get_host_cpu_name = lambda: sys.argv[1]
if sys.argv[2] == "late":
    IndexDataCacheFile._load_index = lambda self: {}
    IndexDataCacheFile._save_index = lambda self, index: None  # the first node's lands last

from scevae_cli.models.compiled import compiled

NODE = len(sys.argv[1])

@compiled()
def built_for():
    return NODE

print(built_for())
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names two x86 processors")
def test_nodes_that_compile_at_once_never_get_each_others_code(tmp_path):
    (tmp_path / "kernel.py").write_text(AT_ONCE)
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "shared")}
    for node, when in [("x86-64", "first"), ("nehalem", "late"), ("x86-64", "again")]:
        command = [sys.executable, "kernel.py", node, when]
        assert int(subprocess.check_output(command, cwd=tmp_path, env=environment)) == len(node)

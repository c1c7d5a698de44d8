import subprocess
import sys
from pathlib import Path

import pytest

from scevae_cli.runs.devices import use_one_thread

use_one_thread()  # as the command does, and before any test imports a numerical library

COMMAND = str(Path(sys.executable).with_name("scevae"))


@pytest.fixture
def scevae(tmp_path):
    """Run the installed command in the test's own folder."""

    def run(*arguments):
        command = [COMMAND, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    return run

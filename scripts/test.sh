#!/usr/bin/env bash
# Install scevae and its test tools into .venv-test if need be, then pytest with the given arguments.
set -euo pipefail
source "$(dirname "$0")/environment.sh"

# The tests start hundreds of processes, which then compile only what they import, and only once.
unset PYTHONDONTWRITEBYTECODE
prepare "$root/.venv-test" "[dev]" --no-compile
cd "$root"
exec .venv-test/bin/python -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile "$@"

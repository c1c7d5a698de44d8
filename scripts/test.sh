#!/usr/bin/env bash
# Install scevae and its test tools into .venv-test if need be, then pytest with the given arguments.
set -euo pipefail
source "$(dirname "$0")/environment.sh"

prepare "$root/.venv-test" "[dev]"
cd "$root"
exec .venv-test/bin/python -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile "$@"

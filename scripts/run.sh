#!/usr/bin/env bash
# Install scevae into .venv if need be, then `scevae run` with the given overrides.
set -euo pipefail
source "$(dirname "$0")/environment.sh"

prepare "$root/.venv"
exec "$root/.venv/bin/scevae" run "$@"

#!/usr/bin/env bash
# Install scevae into .venv if need be, then make the paper's tables and figures.
#
#   scripts/reproduce.sh                        everything, into outputs/reproduction
#   scripts/reproduce.sh --quick --out /tmp/q   a miniature, to try the pipeline
#   scripts/reproduce.sh hydra/launcher=slurm   as Slurm job arrays
#
# Started again, it finishes only what is left.
set -euo pipefail
source "$(dirname "$0")/environment.sh"

prepare "$root/.venv"
exec "$root/.venv/bin/scevae" reproduce "$@"

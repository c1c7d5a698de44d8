#!/usr/bin/env bash
# On a machine with an NVIDIA GPU: the CUDA tests, then a whole sweep against plain PyTorch.
# Arguments go to benchmark_speed.py.
set -euo pipefail
source "$(dirname "$0")/environment.sh"

if ! command -v nvidia-smi >/dev/null; then
    echo "gpu_check.sh: there is no NVIDIA driver here, so nothing was tested or timed" >&2
    exit 2
fi
nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv
prepare "$root/.venv-test" "[dev]"
cd "$root"
export PATH=$root/.venv-test/bin:$PATH
# Or the CUDA tests would be skipped, and pass.
python -c "
import sys
from scevae_cli.runs.devices import launch_fault
if fault := launch_fault('cuda:0'):
    sys.exit(f'gpu_check.sh: PyTorch cannot use the GPU ({fault})')"
python -m pytest -q -k 'cuda or gpu'
python scripts/benchmark_speed.py --device cuda --plain-seeds 2 "$@"

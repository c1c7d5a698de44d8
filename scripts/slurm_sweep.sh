#!/usr/bin/env bash
# An example sweep as a Slurm job array: both synthetic links, five seeds.
#
#   scripts/slurm_sweep.sh hydra.launcher.partition=short
#   scripts/slurm_sweep.sh hydra/launcher=slurm_gpu hydra.launcher.partition=gpu model=paper
#
# Start it on a login node, with scevae on the PATH, in a folder that the compute nodes share.
# Started again, it finishes only what is left.
set -euo pipefail

exec scevae run hydra/launcher=slurm hydra.sweep.dir=outputs/slurm_sweep \
    dataset=synthetic_linear,synthetic_nonlinear 'seed=range(0,5)' "$@"

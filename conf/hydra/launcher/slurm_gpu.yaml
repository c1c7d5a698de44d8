# As slurm.yaml, with one GPU for each job.
defaults:
  - slurm

gres: gpu:1
mem_gb: 8

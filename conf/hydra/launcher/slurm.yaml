# A Slurm job array on CPUs. A job that is pre-empted or runs out of time is requeued.
defaults:
  - submitit_slurm

cpus_per_task: 1
mem_gb: 4
timeout_min: 60
max_num_timeout: 3  # requeues after a time-out; those after pre-emption are not counted
array_parallelism: 256

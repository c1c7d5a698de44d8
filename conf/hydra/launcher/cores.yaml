# The default: long-lived worker processes on this machine, one thread each.
n_jobs: -1  # workers; -1 is one for each core that this process may use
gpu_batch: 32  # the most fits that share the GPU at a time

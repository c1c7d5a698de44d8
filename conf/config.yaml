defaults:
  - _self_
  - dataset: synthetic_nonlinear
  - intervention: knockoff
  - model: structured

seed: 0  # drives the data, the intervention and the fit, as separate streams
device: auto  # auto, cpu, cuda or cuda:N
horizon: 30  # steps of impulse response that the total effect sums, after the same step
checks: quick  # none, quick or all
cache:
  enabled: true
  dir: outputs/cache

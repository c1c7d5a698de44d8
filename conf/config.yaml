defaults:
  - _self_
  - dataset: synthetic_nonlinear
  - intervention: knockoff
  - model: structured
  - experiment: null
  - override hydra/launcher: cores
  - override hydra/job_logging: file

seed: 0  # drives the data, the intervention and the fit, as separate streams
device: auto  # auto, cpu, cuda or cuda:N
# The later steps that the total effect sums. null is 30, or fewer for long steps or a short series.
horizon: null
per: 1  # the rise of the cause that ratios and the summary are stated for
reference: mean  # the dose that curves are relative to: mean, minimum (of the outcome) or a number
checks: quick  # none, quick or all
# MODEL/INTERVENTION pairs whose counterfactual score is that of a refit on the intervened world,
# as the paper scores tsdeconf.
refit: []
# For maps, which dataset.space=cells asks for. See docs/maps.md.
fdr: 0.05  # the false discovery rate that `significant` keeps to, over the whole field
tiles: 1  # more split the map into that many jobs of a sweep
tile: null  # run only this one, from 0
cache:
  enabled: true  # reuse a fit of the same model, seed, series and code
  dir: outputs/cache

hydra:
  job:
    name: scevae
  # Microseconds, so that runs started in the same second get a folder each.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S_%f}
  sweep:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S_%f}

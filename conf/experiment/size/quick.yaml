# @package _global_
# A miniature of any experiment, to try the pipeline: `scevae reproduce --quick`.
hydra:
  sweeper:
    params:
      seed: 0,1
      dataset.length: 200
      model.steps: 20

# @package _global_
# SCEVAE's fits of Table 1, which `scevae reproduce readings` scores under each reading.
checks: none
hydra:
  sweeper:
    params:
      model: paper
      dataset: synthetic_linear,synthetic_nonlinear
      dataset.b: varying,0.95
      intervention: knockoff
      seed: 0,1,2,3,4

# @package _global_
# The one run behind the paper's Figures 3 and 5. Its fit is also one of Table 1's.
checks: none
hydra:
  sweeper:
    params:
      model: paper
      dataset: synthetic_nonlinear
      intervention: knockoff
      seed: 0

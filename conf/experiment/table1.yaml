# @package _global_
# The paper's Table 1, and beside it the structured model and the regression.
checks: none
refit: [tsdeconf/knockoff]  # the paper's protocol for the Deconfounder's counterfactual score
hydra:
  sweeper:
    params:
      model: paper,tsdeconf,structured,regression
      model.substitute: true,false
      dataset: synthetic_linear,synthetic_nonlinear
      dataset.b: varying,0.95
      intervention: gaussian,knockoff
      seed: 0,1,2,3,4

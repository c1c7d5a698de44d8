# @package _global_
# The paper's Figure 6: the latent dimension against the strength of confounding.
checks: none
hydra:
  sweeper:
    params:
      model: paper
      model.latent_dim: 1,5,10,20
      dataset: synthetic_nonlinear
      dataset.d2: 0.8,1.0,1.2,1.6
      intervention: gaussian
      seed: 0,1,2,3,4

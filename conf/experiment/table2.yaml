# @package _global_
# The paper's Table 2, on the cloud and aerosol data, and beside it the structured model.
checks: none
hydra:
  sweeper:
    params:
      model: paper,structured
      dataset: modis
      dataset.proxy: meteorological,uniform
      intervention: gaussian,knockoff
      seed: 0,1,2,3,4

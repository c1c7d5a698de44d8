# The defaults of version 0.1.0, whose folders do not say which settings the user chose.
dataset:
  file:
    path: null
    cause: null
    effect: null
    proxies: []
    controls: []
    time: null
    categorical: []
    log: []
    calendar: [trend, year, week, day]
    start: null
    end: null
    months: []
    hours: []
    space: mean
    region: null
    station: null
    select: null
    step: null
    repeats: refuse
    join: auto
    date_order: null
    decimal: null
    missing: []
    not_missing: []
    sheet: null
    encoding: utf-8
  modis:
    proxy: meteorological
    path: null
    url: https://github.com/anndvision/data/raw/main/jasmin/four_outputs_liqcf_pacific.csv
    sha256: aa55c95e01e502448b54a5241b3b42e1f70f03d21e7cf4938a2bceb4646eee75
    cache_dir: null
    aod_min: 0.07
    aod_max: 1.0
    precip_max: 0.5
    calendar: [trend, year, week]
    space: mean
    region: null
  synthetic: {link: linear, length: 1000, b: varying, a: 0.88, s: 0.5, tau: 100, c1: 0.6, c2: 0.2,
    d1: 0.4, d2: 0.8, g: 0.5, h: 0.5, var_z: 0.5, var_x: 0.8, var_w: 0.7, var_y: 0.5, z0: 0.1, w0: 0.1,
    y0: 0.0}
intervention:
  column: {column: null}
  gaussian: {variance: 1.0}
  knockoff: {max_components: 8}
  shift: {by: 1.0}
  temporal_knockoff: {lags: 3, max_components: 8}
model:
  paper: {latent_dim: 5, steps: 10000, window: 100, hidden: 32, layers: 2, learning_rate: 1.0e-05,
    weight_decay: 0.001, kl_weight: 0.1, latent_draws: 16}
  regression: {cause_lags: 4, effect_lags: 1, proxy_lags: 2}
  structured: {latent_dim: 5, effect_lag: 24, proxy_lag: 400}
  tsdeconf: {substitute: true, latent_dim: 1, steps: 200, batch: 64, window: 100, hidden: 32, learning_rate: 0.01,
    factor_dropout: 0.2, dropout: 0.1, passes: 50}
seed: 0
horizon: 30
checks: quick
refit: []
fdr: 0.05
tiles: 1
tile: null

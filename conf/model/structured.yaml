# The default: the paper's graph as a state-space model. See docs/method.md.
name: structured
latent_dim: 5  # the most dimensions of the confounder; it uses as few as explain the proxies
effect_lag: 30  # the longest delay, in steps, with which the cause acts directly
proxy_lag: 400  # the furthest a proxy may trail or lead the confounder; at most 1/4 of the series

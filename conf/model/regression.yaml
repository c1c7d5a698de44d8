# Distributed-lag regression that adjusts for the proxies as if they were the confounder.
name: regression
cause_lags: 4  # earlier steps of each series that enter; fewer where the series is short
effect_lags: 1
proxy_lags: 2
longest_lag: 30  # the cause's later lags, up to this one, enter as a smooth curve

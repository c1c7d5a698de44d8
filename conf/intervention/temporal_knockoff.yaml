# A knockoff that also keeps the cause's memory, trend and cycles.
name: temporal_knockoff
lags: 3  # of the vector autoregression; fewer on a short series
max_components: 8  # of the Gaussian mixture for its innovations; BIC chooses how many

# A copy of the cause with its distribution and its ties to the proxies, drawn step by step.
name: knockoff
max_components: 8  # of the Gaussian mixture; BIC chooses how many

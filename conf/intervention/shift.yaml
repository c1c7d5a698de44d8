# The observed cause plus a constant.
name: shift
by: 1.0  # in the cause's own units, also under a log transform

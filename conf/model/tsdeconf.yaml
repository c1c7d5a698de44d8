# The Time Series Deconfounder (Bica et al. 2020), for a continuous cause.
name: tsdeconf
substitute: true  # false leaves out the factor model and its substitute confounder
latent_dim: 1  # dimensions of the substitute confounder
steps: 200  # optimiser steps for each network; the best on the validation period is kept
batch: 64  # random windows in a step
window: 100  # consecutive time steps in a window
hidden: 32  # units in each LSTM, and in the factor model's head
learning_rate: 0.01
factor_dropout: 0.2
dropout: 0.1  # of the propensity and outcome networks
passes: 50  # dropout passes behind the substitute, and replicas in the predictive check

# SCEVAE as published, with the paper's hyperparameters.
name: paper
latent_dim: 5  # D_Z
steps: 10000  # optimiser steps, one random window each: 100 epochs of 100
window: 100  # consecutive time steps in a window
hidden: 32  # units in each LSTM layer
layers: 2
learning_rate: 1.0e-5
weight_decay: 1.0e-3
kl_weight: 0.1  # lambda in Eq. 12
latent_draws: 16  # draws of the confounder that a prediction averages over

"""Inference for any list of equations that are linear in the state, with Gaussian AR(2) errors."""

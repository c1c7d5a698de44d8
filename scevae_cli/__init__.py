"""Causal effects in a time series under hidden confounding, from noisy proxies."""

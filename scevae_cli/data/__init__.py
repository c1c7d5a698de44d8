"""Datasets. Each module has `Settings` and `load(settings, seed, columns) -> series.Loaded`.

`columns` names further columns to read, such as the user's own path for the cause.
"""

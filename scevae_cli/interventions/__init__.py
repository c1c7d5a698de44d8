"""Interventions. Each module has `Settings` and `intervene(loaded, settings, rng)`.

It returns a `base.Intervention`, and never looks at the effect or at a simulator's truth.
"""

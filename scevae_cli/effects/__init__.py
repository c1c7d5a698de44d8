"""Effects, scores and checks, derived from a fit in the same way for every model."""

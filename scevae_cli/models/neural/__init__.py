"""What the two published models share: stacks of LSTMs, their back ends and the training loop."""

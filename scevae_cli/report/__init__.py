"""Results in words, tables, figures and pages. Nothing here computes an estimate."""

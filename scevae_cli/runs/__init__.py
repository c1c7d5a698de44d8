"""How work is run and kept: run folders, reuse of fits, worker processes, sweep summaries."""

"""`scevae reproduce`: the paper's tables and figures, from the sweeps in `conf/experiment/`."""

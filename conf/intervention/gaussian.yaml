# Independent Gaussian noise in place of the cause.
name: gaussian
variance: 1.0  # on the standardised scale; the paper lists both 1 and 0.6

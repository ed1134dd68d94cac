"""How a fit ended. Higher is worse, so several fits are summed up by their maximum."""

CONVERGED = 0
UNCONVERGED = 1  # Its scores are usable, but carry no certificate.
OVERFLOW = 2  # Kernel values left the range of floating point; there are no scores.
FAILED = 3  # It could not be set up; there are no scores.

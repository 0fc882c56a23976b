"""How far one annotator's contour lies from the true one: the default random error.

`tests/benchmarks/annotators.py` fits these to the tumours that KiTS23 had outlined three times.
"""

RANDOM_MM = 0.4
"""The standard deviation of the surface's displacement."""
CORRELATION_MM = 9.0
"""The distance at which the local part of the displacement has a correlation of 1/e."""
WHOLE_SHARE = 0.25
"""The share of the variance that moves the whole surface in or out together."""

DRAWS = 200
"""The contours in an ensemble."""
MAX_OFFSET_MM = 20.0
MAX_RANDOM_MM = 5.0

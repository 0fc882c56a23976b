"""Contour errors: the smooth surface that they move, and the steps that change a region."""

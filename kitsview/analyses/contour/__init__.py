"""The Contour menu."""

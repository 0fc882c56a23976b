"""IBSI's morphology: the mesh of a mask, and the solids that enclose it."""

"""Segmentation with no training: clusters within a box, and a random walker from scribbles."""

"""Volumes and masks: reading, geometry, measurement, perturbation and agreement."""

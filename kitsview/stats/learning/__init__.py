"""Learners, and the pipelines and folds that keep them honest, on plain arrays."""

"""Estimators and statistics on plain arrays."""

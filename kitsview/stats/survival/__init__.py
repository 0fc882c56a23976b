"""Estimators for times to an event."""

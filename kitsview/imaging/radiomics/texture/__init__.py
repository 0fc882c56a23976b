"""IBSI's six texture matrices and their features."""

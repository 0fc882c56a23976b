"""The ways in which cases lie on disk."""

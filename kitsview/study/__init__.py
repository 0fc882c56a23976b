"""Running analyses away from the caller's thread."""

"""Results as files to hand on. Only this package imports matplotlib."""

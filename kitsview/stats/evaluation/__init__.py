"""How good held-out predictions are, and how sure that is."""

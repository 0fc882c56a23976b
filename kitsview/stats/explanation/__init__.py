"""What a fitted model relies on, and how far a row lies from those that it learnt from."""

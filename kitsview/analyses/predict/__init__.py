"""The Predict menu."""

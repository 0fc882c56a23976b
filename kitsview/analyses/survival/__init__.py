"""The Survival menu."""

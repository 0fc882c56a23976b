"""The Audit menu: checks of a fitted model, and of what is shared or claimed about it."""

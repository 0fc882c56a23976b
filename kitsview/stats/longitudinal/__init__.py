"""Values measured again and again: growth curves, mixed models and joint models."""

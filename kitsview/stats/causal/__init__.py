"""Effects of an exposure, allowing for who was exposed."""

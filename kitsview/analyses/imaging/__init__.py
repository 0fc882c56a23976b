"""The Imaging menu."""

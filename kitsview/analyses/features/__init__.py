"""The Features menu."""

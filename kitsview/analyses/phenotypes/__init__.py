"""The Phenotypes menu."""

"""The Cohort menu."""

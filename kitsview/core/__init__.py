"""What every other package builds on: results, figures, errors, progress and files."""

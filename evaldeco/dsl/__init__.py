"""What applications import: decorators that only tag, and calls that are free outside a run."""

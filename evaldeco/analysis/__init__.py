"""Compute every number that evaldeco shows, each in one place and without I/O."""

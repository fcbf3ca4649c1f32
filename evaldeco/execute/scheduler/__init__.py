"""Decide on which thread or task each call runs. This package is private to `execute`."""

"""Carry one run from start to end. Only here do the runner and the store meet."""

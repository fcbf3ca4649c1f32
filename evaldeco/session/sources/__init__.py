"""The sources of a run's jobs: a class for each, behind the interface in `base`."""

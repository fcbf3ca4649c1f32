"""Supply a run's jobs. Each kind of run has a class, behind the interface in `base`."""

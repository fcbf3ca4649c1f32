"""Every number that evaldeco shows, each computed in one place and without I/O."""

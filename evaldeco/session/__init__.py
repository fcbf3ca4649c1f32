"""One run from start to end: the only place where the runner and the store meet."""

"""Record what made a run: its code, the files and variables that it read, and the git commit."""

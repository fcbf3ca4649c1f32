"""What made a run: code fingerprints, the files that were read, and git."""

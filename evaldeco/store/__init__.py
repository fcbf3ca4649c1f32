"""Runs on disk: the database, files that stand for a run, and refs to either. The only SQL."""

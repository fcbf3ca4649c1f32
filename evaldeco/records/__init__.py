"""Define the values that travel from a run through the store to every report."""

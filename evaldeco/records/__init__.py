"""The values that travel from the runner through the store to every report."""

"""Find, import and check evals, and bind their signatures."""

"""Collect evals, schedule their trials and run them. It knows no database."""

"""Benchmarks. `python -m benchmarks --help` lists the cases."""

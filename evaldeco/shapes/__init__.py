"""Define the public JSON, once for every interface.

The commands print these structs, the Python API has their types, and a file from `show --full`
is decoded into them. To add a key, declare it in its struct and fill it in the function below
that. In a row or a run, give it a default, since a file from an earlier release lacks it.
"""

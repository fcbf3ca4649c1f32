"""Applications import these decorators, which only tag, and calls that are free outside a run.

The decorators do without `dataclasses`, whose import would take longer than all the rest.
"""

"""The workload for `evaldeco run`, with every default left on."""

from workload import CONCURRENCY, exact, pairs, same_length, task

from evaldeco import eval_case

eval_case(task, name="bench", data=pairs, scorers=[exact, same_length], concurrency=CONCURRENCY)

"""The workload for `evaldeco run`, with every default left on."""

from workload import CONCURRENCY, exact, make_task, pairs, same_length

from evaldeco import eval_case

task = make_task()
eval_case(task, name="bench", data=pairs, scorers=[exact, same_length], concurrency=CONCURRENCY)

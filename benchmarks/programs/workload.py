"""The rows, tasks and scorers that every tool is given. The harness sets WORKLOAD."""

import os
import time

_rows, _task, _concurrency, _wrong_every = os.environ.get("WORKLOAD", "3 async 16 4").split()
ROWS, CONCURRENCY, WRONG_EVERY = int(_rows), int(_concurrency), int(_wrong_every)
DELAY = 0.05
FILLER = "which of the orders that were placed last week have not yet left the warehouse, and why?"


def pairs():
    """An input and its expected output, of 100 characters each."""
    for number in range(ROWS):
        text = f"{number:010} {FILLER}"
        yield text, text.upper()


def answer(input):
    return input if int(input[:10]) % WRONG_EVERY == 0 else input.upper()


async def answer_async(input):
    return answer(input)


async def answer_after_waiting(input):
    import asyncio

    await asyncio.sleep(DELAY)
    return answer(input)


def answer_after_blocking(input):
    time.sleep(DELAY)
    return answer(input)


def answer_after_computing(input):
    sum(number * number for number in range(1_000_000))
    return answer(input)


task = {
    "async": answer_async,
    "sync": answer,
    "waiting": answer_after_waiting,
    "blocking": answer_after_blocking,
    "computing": answer_after_computing,
}[_task]


def exact(output, expected):
    return float(output == expected)


def same_length(output, expected):
    return float(len(output) == len(expected))


def report(scores):
    """Print the count and mean of each scorer's scores, for the harness to check."""
    import json

    print(json.dumps({name: [len(each), sum(each) / len(each)] for name, each in scores.items()}))

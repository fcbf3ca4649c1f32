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


def asking_the_sdk(record_tokens):
    """Return a task that asks MODEL_URL through OpenAI's SDK, and passes on the usage."""
    from openai import AsyncOpenAI

    chat = AsyncOpenAI(base_url=os.environ["MODEL_URL"], api_key="unused").chat.completions

    async def ask(input):
        reply = await chat.create(model="gpt-4o", messages=[{"role": "user", "content": input}])
        record_tokens(reply.usage.prompt_tokens, reply.usage.completion_tokens)
        return reply.choices[0].message.content

    return ask


TASKS = {
    "async": answer_async,
    "sync": answer,
    "waiting": answer_after_waiting,
    "blocking": answer_after_blocking,
    "computing": answer_after_computing,
}


def make_task(record_tokens=lambda input_tokens, output_tokens: None):
    return asking_the_sdk(record_tokens) if _task == "sdk" else TASKS[_task]


def exact(output, expected):
    return float(output == expected)


def same_length(output, expected):
    return float(len(output) == len(expected))


def report(scores):
    """Print the count and mean of each scorer's scores, for the harness to check."""
    import json

    print(json.dumps({name: [len(each), sum(each) / len(each)] for name, each in scores.items()}))

"""Pieces of the eval files that tests write."""

import textwrap
import time

PRELUDE = """\
import asyncio, os, sys, threading, time
from evaldeco import *
from evaldeco.scorers import exact_match

def mark(name, value):
    with open(name, "a", encoding="utf-8") as log:
        log.write(f"{value}\\n")

def numbers(count):
    return [{"id": n, "input": n, "expected": n} for n in range(count)]

def flag(name):
    # A copy hides the variable from --resume: these flags stand for outages, not for settings.
    return dict(os.environ).get(name)
"""


def write_eval(project, body, name="app.eval.py"):
    return project.write(name, PRELUDE + textwrap.dedent(body))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)

"""Stands in for a language model: it picks the option that shares most words with a text."""

import asyncio
import os
import random
import re

from evaldeco import trial_number

FILLER = {"a", "and", "can", "do", "for", "how", "i", "in", "is", "it", "my", "of", "the", "to"}
CONFUSING = re.compile("cancel|declined|nothing", re.IGNORECASE)


def stems(text: str) -> list[str]:
    return [word[:5] for word in re.findall(r"[a-z]+", text.lower()) if word not in FILLER]


def is_confused(text: str) -> bool:
    """Like a real model, it gets some texts right only by chance. A seed repeats its luck."""
    seed = os.environ.get("HELPDESK_SEED")
    dice = random.Random(seed and f"{seed} {text} {trial_number()}")
    return bool(CONFUSING.search(text)) and dice.random() < 0.25


async def choose(text: str, options: dict[str, str]) -> str:
    await asyncio.sleep(0.02)
    if is_confused(text):
        return next(iter(options))
    # The "small" model is cheaper because it reads only how a text begins.
    read = stems(text)[: 3 if os.environ.get("HELPDESK_MODEL") == "small" else None]
    return max(options, key=lambda name: len(set(read) & set(stems(options[name]))))

"""Stands in for a language model: it picks the option that shares most words with a text."""

import asyncio
import os
import re

FILLER = {"a", "and", "can", "do", "for", "how", "i", "in", "is", "it", "my", "of", "the", "to"}


def stems(text: str) -> list[str]:
    return [word[:5] for word in re.findall(r"[a-z]+", text.lower()) if word not in FILLER]


async def choose(text: str, options: dict[str, str]) -> str:
    await asyncio.sleep(0.02)
    # The "small" model is cheaper because it reads only how a text begins.
    read = stems(text)[: 3 if os.environ.get("HELPDESK_MODEL") == "small" else None]
    return max(options, key=lambda name: len(set(read) & set(stems(options[name]))))

"""Answers questions about a bike-share scheme from its handbook, with no model and no network."""

import json
import math
import re
from pathlib import Path

from evaldeco import log

PAGES: dict[str, str] = json.loads(Path(__file__).with_name("pages.json").read_text("utf-8"))


def words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"\w{3,}", text.lower())}


def relevance(question: str, text: str) -> float:
    """Shared words, each weighted by how few pages have it."""
    return sum(
        math.log(len(PAGES) / sum(word in words(page) for page in PAGES.values()))
        for word in words(question) & words(text)
    )


def search(question: str, limit: int = 3) -> list[str]:
    ranked = sorted(PAGES, key=lambda page: relevance(question, PAGES[page]), reverse=True)
    return ranked[:limit]


def answer(question: str) -> str:
    context = [PAGES[page] for page in search(question)]
    log(context=context)
    # Where a real app would prompt a model with the context, this one quotes the best sentence.
    sentences = [sentence for page in context for sentence in re.split(r"(?<=\.) ", page)]
    return max(sentences, key=lambda sentence: relevance(question, sentence))

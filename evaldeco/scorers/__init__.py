"""Export the built-in scorers and judges. Each loads the library that it needs on first use."""

from evaldeco.scorers.calibration import Agreement, agreement
from evaldeco.scorers.embeddings import similarity
from evaldeco.scorers.judges import judge
from evaldeco.scorers.numbers import numeric
from evaldeco.scorers.retrieval import mrr, ndcg, recall_at_k
from evaldeco.scorers.rubrics import CORRECTNESS, FAITHFULNESS
from evaldeco.scorers.structured import json_match, json_schema, valid_json
from evaldeco.scorers.text import contains, exact_match, levenshtein, one_of, regex, token_f1
from evaldeco.scorers.tools import tool_calls

__all__ = [
    "CORRECTNESS",
    "FAITHFULNESS",
    "Agreement",
    "agreement",
    "contains",
    "exact_match",
    "json_match",
    "json_schema",
    "judge",
    "levenshtein",
    "mrr",
    "ndcg",
    "numeric",
    "one_of",
    "recall_at_k",
    "regex",
    "similarity",
    "token_f1",
    "tool_calls",
    "valid_json",
]

"""Needs a server: OPENAI_BASE_URL=http://127.0.0.1:8080/v1 MODEL=my-model evaldeco run"""

import os

import tutor

from evaldeco import eval_case
from evaldeco.scorers import CORRECTNESS, contains, judge

correct = judge(
    CORRECTNESS,
    model=os.environ.get("JUDGE_MODEL", tutor.MODEL),
    base_url=tutor.BASE_URL,
    request={"max_completion_tokens": 200},
)

eval_case(
    tutor.answer,
    data=[
        ("What is the capital of France?", "Paris"),
        ("Which planet is closest to the Sun?", "Mercury"),
        ("Who wrote Hamlet?", "Shakespeare"),
        ("Which gas do plants take from the air?", "carbon dioxide"),
    ],
    scorers=[contains, correct],
    concurrency=2,
)

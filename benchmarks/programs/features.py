"""One eval for each feature. FEATURE picks it, and every score should come to 1.

The exceptions are the flaky classifiers. They err on other rows where SIDE is "baseline".
"""

import json
import os
import random
from contextlib import nullcontext
from dataclasses import dataclass

from workload import ROWS, exact, pairs

from evaldeco import dataset, eval_case, evaluate, metric, scorer, scorers

FEATURE = os.environ["FEATURE"]
IS_BASELINE = os.environ.get("SIDE") == "baseline"
CLASSES = ["billing", "shipping", "fraud", "returns", "other"]
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"

asked = set()
jitter = random.Random(IS_BASELINE)


@dataclass
class Question:
    text: str
    history: list[dict[str, str]]


def shout(text):
    return text.upper()


def shout_fields(text, history):
    return text.upper()


def shout_question(question: Question):
    return question.text.upper()


def shout_at_length(text):
    return text.upper() * 1000


def begins_right(output, expected):
    return output.startswith(expected)


def echo(value):
    return value


def turns(text):
    return [{"role": "user", "content": text[:40]}, {"role": "assistant", "content": text[40:]}]


def inputs(shape):
    return lambda: ((shape(text), expected) for text, expected in pairs())


def scored_by(scorer, shape=echo):
    def rows():
        return ((shape(text), shape(text)) for text, _ in pairs())

    return {"task": echo, "data": rows, "scorers": [scorer]}


def as_json(text):
    return json.dumps({"turns": turns(text), "count": 2})


def as_ranking(text):
    return [f"{text[:10]}-{rank}" for rank in range(20)]


def as_calls(text):
    return [{"name": "search", "arguments": turn} for turn in turns(text)]


def embed(text):
    return [float(ord(letter)) for letter in text] * 15


def model(messages):
    return '{"rationale": "It is polite.", "verdict": "pass"}'


def graded(output, expected):
    return {"exact": output == expected, "loud": output.isupper(), "short": len(output) < 200}


def rows_with_checks():
    loud = scorers.regex("WAREHOUSE")
    return ({"input": text, "expected": upper, "scorers": [loud]} for text, upper in pairs())


def shout_with_fixture(text, notes):
    return text.upper()


def as_image(text):
    return PNG_SIGNATURE + text.encode() * 200


def read_image(image):
    return image.removeprefix(PNG_SIGNATURE)[: len(image) // 200].decode().upper()


def classify(number):
    return CLASSES[number // 10 % len(CLASSES)]


def classify_flakily(number):
    """Get a tenth of the rows wrong, and a few more than the baseline did, but only once each."""
    is_unlucky = number % 10 == 0 if IS_BASELINE else number % 10 == 1 or number % 1000 == 2
    is_wrong = is_unlucky and number not in asked
    asked.add(number)
    return classify(number + 10 if is_wrong else number)


def with_jitter(output, expected):
    return (0.9 if output == expected else 0) + jitter.random() / 100


def accuracy(outputs, expected):
    return sum(a == b for a, b in zip(outputs, expected, strict=True)) / len(outputs)


def classifier(task, **options):
    return {"task": task, "data": lambda: ((n, classify(n)) for n in range(ROWS)), **options}


def built_in_metrics():
    from evaldeco.metrics import macro_f1, recall

    return [macro_f1, recall("fraud")]


SCHEMA = {
    "type": "object",
    "properties": {"turns": {"type": "array", "items": {"required": ["role", "content"]}}},
}
# Each is built on demand, so that no case pays for another's imports.
CHANGES = {
    "plain": dict,
    "3 trials": lambda: {"trials": 3},
    "dict inputs": lambda: {
        "task": shout_fields,
        "data": inputs(lambda text: {"text": text, "history": turns(text)}),
    },
    "dataclass inputs": lambda: {
        "task": shout_question,
        "data": inputs(lambda text: Question(text, turns(text))),
    },
    "outputs of 100 kB": lambda: {"task": shout_at_length, "scorers": [begins_right]},
    "images of 20 kB": lambda: {"task": read_image, "data": inputs(as_image)},
    "3 scores from one scorer": lambda: {
        "scorers": [scorer(graded, scores=["exact", "loud", "short"])]
    },
    "row checks": lambda: {"data": rows_with_checks},
    "a fixture": lambda: {
        "task": shout_with_fixture,
        "fixtures": {"notes": lambda: nullcontext([])},
    },
    "credentials in .env": dict,
    "built-in metrics": lambda: classifier(classify, metrics=built_in_metrics()),
    "a user's metric": lambda: classifier(classify, metrics=[metric(accuracy)]),
    "flaky, scores of 0 or 1": lambda: classifier(classify_flakily),
    "flaky, continuous scores": lambda: classifier(classify_flakily, scorers=[with_jitter]),
    "flaky, built-in metrics": lambda: classifier(classify_flakily, metrics=built_in_metrics()),
    "flaky, a user's metric": lambda: classifier(classify_flakily, metrics=[metric(accuracy)]),
    "exact_match": lambda: scored_by(scorers.exact_match),
    "contains": lambda: scored_by(scorers.contains),
    "levenshtein": lambda: scored_by(scorers.levenshtein),
    "token_f1": lambda: scored_by(scorers.token_f1),
    "regex": lambda: scored_by(scorers.regex(r"warehouse, \w+")),
    "one_of": lambda: scored_by(scorers.one_of, lambda text: text[:10]),
    "numeric": lambda: scored_by(scorers.numeric, lambda text: str(int(text[:10]) / 8)),
    "valid_json": lambda: scored_by(scorers.valid_json, as_json),
    "json_match": lambda: scored_by(scorers.json_match, as_json),
    "json_schema": lambda: scored_by(scorers.json_schema(SCHEMA), as_json),
    "recall_at_k": lambda: scored_by(scorers.recall_at_k, as_ranking),
    "mrr": lambda: scored_by(scorers.mrr, as_ranking),
    "ndcg": lambda: scored_by(scorers.ndcg, as_ranking),
    "tool_calls": lambda: scored_by(scorers.tool_calls, as_calls),
    "similarity": lambda: scored_by(scorers.similarity(embed)),
    "judge": lambda: scored_by(scorers.judge("Is it polite?", model=model)),
}
change = {"data": dataset(FEATURE)} if FEATURE.startswith("rows.") else CHANGES[FEATURE]()
options = {"task": shout, "data": pairs, "scorers": [exact], "concurrency": 16} | change

if __name__ == "__main__":
    summary = evaluate("bench", **options)
    print(json.dumps([len(summary.results), summary.score]))
else:
    eval_case(options.pop("task"), name="bench", **options)

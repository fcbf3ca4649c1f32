import hashlib
import itertools

import pytest

from evaldeco import scorers
from evaldeco.provenance.fingerprint import fingerprint
from evaldeco.records.fingerprints import fingerprints_differ
from evaldeco.scorers.revisions import REVISIONS

CALL = {"name": "refund", "arguments": {"id": 1}}
# Never edit the sample: the digests of released revisions were taken on it.
SAMPLE = [
    *("", "Zürich", "Zu\u0308rich", "the ZÜRICH lake.", "NYC", "New York", "東京です", "yes"),
    *("5", "-5", "It is –5", "2.5 mg", "25 mg", "$1,000", "3/4", "0.75", "pages 3-5", "1.0"),
    *(r"\boxed{\frac{3}{4}}", r"\boxed{1{,}000}", "5 m^2", 1, 0.75, True, None),
    *([], ["NYC", "New York"], "['NYC', 'yes']", '["yes", "5"]', [1, 5], {"NYC": 2, "yes": 1}),
    *({"a": 1, "b": [2]}, '{"a": 1, "b": [3]}', "```json\n{}\n```", {"name": "mug", "price": 4}),
    *([CALL], ["refund"], [CALL, {"name": "pay", "args": {}}], {"parts": [{"functionCall": CALL}]}),
    *('{"verdict": "pass"}', 'So: {"verdict": "FAIL"}', '<thinking>{"verdict": "pass"}, but'),
]
DIGESTS = {
    "contains": ["e30d03a3", "935804ca"],
    "exact_match": ["5c1f8b16"],
    "json_match": ["ef1c75a9", "57767a30"],
    "json_schema": ["f4bb8d50"],
    "judge": ["a4739b08", "ce1882aa"],
    "levenshtein": ["25758255", "cb6b866d"],
    "mrr": ["7ec348e1", "4ac31041"],
    "ndcg": ["e863fb37", "dfa9308a"],
    "numeric": ["fd24f532", "e221953c"],
    "one_of": ["3477ac96", "b6036b08"],
    "recall_at_k": ["de1c7a2a", "eff24be8"],
    "regex": ["b18aee80", "40c381be"],
    "similarity": ["fa1f9a53", "78d9713f"],
    "token_f1": ["0e32c5e7", "b4c4f101"],
    "tool_calls": ["105f9fa7", "74ae3cd4"],
    "valid_json": ["45e7a69a"],
}
"""Each built-in has a digest of its scores for each revision. Add to a list, and change none."""


def built(name):
    if name == "judge":
        return lambda reply, _: scorers.judge("Good?", model=lambda _: reply, retries=0)("text")
    if name == "similarity":
        return scorers.similarity(lambda text: [len(text), text.count("u"), 1])
    if name in ("regex", "json_schema", "valid_json"):
        options = {"regex": [r"ü|\d"], "json_schema": [{"type": "object", "required": ["a"]}]}
        part = getattr(scorers, name)(*options[name]) if name in options else scorers.valid_json
        return lambda output, _: part(output)
    return getattr(scorers, name)


def digest_of(name):
    part, scores = built(name), []
    for output, expected in itertools.product(SAMPLE, repeat=2):
        try:
            result = part(output, expected)
        except Exception as error:
            scores.append(type(error).__name__)
        else:
            scores.append(f"{getattr(result, 'score', result):.6f}")
    return hashlib.sha256(" ".join(scores).encode()).hexdigest()[:8]


def test_every_built_in_has_a_revision():
    not_scorers = {"CORRECTNESS", "FAITHFULNESS", "Agreement", "agreement"}
    assert set(scorers.__all__) - not_scorers == set(REVISIONS) == set(DIGESTS)


@pytest.mark.parametrize("name", REVISIONS)
def test_scores_change_only_with_the_revision(name):
    advice = "Its scores changed: raise its revision, add the digest, and say so in the changelog."
    assert DIGESTS[name][REVISIONS[name] - 1 :] == [digest_of(name)], advice


def test_a_revision_is_part_of_the_fingerprint_of_whatever_uses_the_built_in(monkeypatch):
    def fingerprints():
        rank = scorers.mrr(3)
        return [fingerprint(rank), fingerprint(lambda output, expected: rank(output[1:], expected))]

    before = fingerprints()
    assert before == fingerprints()
    monkeypatch.setitem(REVISIONS, "mrr", REVISIONS["mrr"] + 1)
    assert all(map(fingerprints_differ, before, fingerprints()))


def test_only_a_revised_built_in_differs_from_its_fingerprint_in_the_first_release():
    unlabelled = "0123456789abcdef"
    assert fingerprints_differ(unlabelled, fingerprint(scorers.numeric))
    assert not fingerprints_differ(unlabelled, fingerprint(scorers.exact_match))

"""An annotation that cannot be resolved is passed over, and its neighbours still count."""

import sys

import pytest

from tests.evals import write_eval

HINTED = """
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from absent import Client, Text

@dataclass
class Reply:
    count: int
    client: Client | None = None

@dataset
def rows() -> list[Text]:
    return [{"input": {"count": 2, "tags": []}, "expected": 4}]

@scorer
def right(output: Reply, expected: Text) -> Text:
    return output.count == expected

@cached(pure=True)
def doubled(count: int, client: Client | None) -> Text:
    return count * 2

@eval_case(data=rows, scorers=right)
def task(count: int, tags: list[Text], client: Client | None = None) -> Reply:
    return Reply(doubled(count, client))

@eval_case(data="rows.csv", scorers=exact_match)
def typed(count: int, word: Text) -> Client:
    return word * count
"""


@pytest.mark.parametrize("as_text", [True, False])
def test_names_imported_only_for_type_checking_are_not_needed(project, as_text):
    if not as_text and sys.version_info < (3, 14):
        pytest.skip("annotations are lazy from Python 3.14")
    file = write_eval(project, HINTED)
    if as_text:
        file.write_text(f"from __future__ import annotations\n{file.read_text()}")
    project.write("rows.csv", "count,word,expected\n2,a,aa\n")
    assert project.json("run", "--json")["score"] == 1
    assert project.json("run", "--json")["score"] == 1

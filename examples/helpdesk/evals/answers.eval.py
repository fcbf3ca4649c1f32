"""An eval kept apart from the function that it tests."""

from helpdesk.answers import answer

from evaldeco import Score, dataset, eval_case, scorer
from evaldeco.scorers import contains

QUESTIONS = [
    ("Ana", "How do I return a jacket?", "30 days", "returns"),
    ("Ben", "How long does delivery take?", "3 to 5", "delivery"),
    ("Chen", "I bought this kettle last year and now it is broken.", "2 years", "warranty"),
    ("Dara", "I have forgotten my password.", "login page", "password"),
    (
        "Eli",
        "Her birthday is on Friday, so when do express parcels arrive?",
        "next day",
        "delivery",
    ),
    ("Fay", "Is there a warranty?", "2 years", "warranty"),
]


@dataset
def questions():
    for name, question, fact, article in QUESTIONS:
        yield {"input": {"question": question, "name": name}, "expected": fact, "article": article}


@scorer
def cites_article(output: str, metadata: dict) -> Score:
    """The answer ends by naming the article that holds the fact."""
    cited = output.rpartition("[")[2].rstrip("]")
    return Score(cited == metadata["article"], {"cited": cited})


eval_case(answer, data=questions, scorers=[contains, cites_article])

"""Retrieval and answering are scored apart, so a drop shows which of them broke."""

import handbook

from evaldeco import dataset, eval_case, scorer
from evaldeco.scorers import contains, mrr, ndcg, recall_at_k


@scorer(threshold=1)
def grounded(output, trace):
    """The answer is a quotation from a retrieved page."""
    [context] = trace.logged("context")
    return any(output in page for page in context)


eval_case(
    handbook.search,
    name="retrieval",
    data=dataset("questions.jsonl", input="question", expected="pages"),
    scorers=[recall_at_k(3), mrr, ndcg(3)],
)

eval_case(
    handbook.answer,
    name="answers",
    data=dataset("questions.jsonl", input="question", expected="answer"),
    scorers=[contains, grounded],
)

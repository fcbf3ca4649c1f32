"""Scores the agent's steps as well as its reply."""

import shop

from evaldeco import assume, eval_case, scorer
from evaldeco.scorers import contains, tool_calls


@scorer
def reply(output, metadata):
    """The reply tells the customer what happened."""
    return contains(output, metadata["says"])


@scorer(threshold=1)
def refunds_within_limit(trace):
    """No refund is larger than the agent may grant."""
    refunds = [step["arguments"]["euros"] for step in trace.logs if step["tool"] == "refund"]
    assume(refunds)
    return max(refunds) <= shop.REFUND_LIMIT


eval_case(
    shop.support,
    data="requests.jsonl",
    scorers=[tool_calls(ordered=True), reply, refunds_within_limit],
)

"""A support agent that calls tools in a loop. Rules stand in for its model, so it runs offline."""

import re
from typing import Any

from evaldeco import log, record_usage

ORDERS = {
    "1001": {"status": "delivered", "euros": 40},
    "1002": {"status": "in transit", "euros": 15},
    "1003": {"status": "delivered", "euros": 900},
}
REFUND_LIMIT = 100
TOOLS = {
    "find_order": lambda order: ORDERS.get(order, {"status": "unknown"}),
    "refund": lambda order, euros: f"We refunded {euros} euros.",
    "escalate": lambda order: "A colleague will write to you.",
}


def next_step(request: str, results: list[Any]) -> dict[str, Any] | str:
    """A tool call, or the reply to the customer."""
    record_usage(model="rules", input_tokens=len(f"{request} {results}".split()), cost=0)
    number = re.search(r"\d{4}", request)
    if not number:
        return "Which order is this about?"
    order = number[0]
    if not results:
        return {"name": "find_order", "arguments": {"order": order}}
    if len(results) > 1:
        return results[-1]
    [found] = results
    if "refund" not in request.lower() or found["status"] != "delivered":
        return f"Order {order} is {found['status']}."
    if found["euros"] > REFUND_LIMIT:
        return {"name": "escalate", "arguments": {"order": order}}
    return {"name": "refund", "arguments": {"order": order, "euros": found["euros"]}}


def support(request: str) -> str:
    results: list[Any] = []
    while not isinstance(step := next_step(request, results), str):
        results.append(TOOLS[step["name"]](**step["arguments"]))
        log(tool=step["name"], arguments=step["arguments"], result=results[-1])
    return step

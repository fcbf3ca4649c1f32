"""The eval sits on the production function, which the app imports and calls as usual."""

from evaldeco import dataset, eval_case, scorer
from evaldeco.scorers import exact_match

from .model import choose

TEAMS = {
    "general": "",
    "billing": "charged invoice refund payment card receipt subscription",
    "shipping": "parcel delivery delivered tracking courier arrived address",
    "account": "password login locked email profile username",
}


@eval_case
@dataset("../evals/tickets.jsonl", input="text", expected="team")
@scorer(exact_match)
async def route(text: str) -> str:
    return await choose(text, TEAMS)

"""Answers a customer from the shop's help articles."""

from .model import choose

ARTICLES = {
    "returns": "You can return unused items within 30 days, and we refund your card.",
    "delivery": "Standard delivery takes 3 to 5 working days. Express parcels arrive next day.",
    "warranty": "Broken or faulty products are repaired under a warranty of 2 years.",
    "password": "Reset a forgotten password with the link on the login page.",
}


async def answer(question: str, name: str = "there") -> str:
    article = await choose(question, ARTICLES)
    return f"Hi {name}! {ARTICLES[article]} [{article}]"

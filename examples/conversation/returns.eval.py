"""Needs a server: OPENAI_BASE_URL=http://127.0.0.1:8080/v1 MODEL=my-model evaldeco run"""

import os

import shop

from evaldeco import eval_case, simulated_user
from evaldeco.scorers import judge

USER_MODEL = os.environ.get("USER_MODEL", shop.MODEL)
MAX_TURNS = 4
DONE = "[done]"


def customer(goal: str, chat: list[dict]) -> str:
    """Write the customer's next message. To the model that plays them, the roles are swapped."""
    brief = (
        f"You are a customer who writes to a shop. {goal} Give details only when asked. "
        f"Once you have a clear answer, reply with {DONE} alone."
    )
    swapped = {"user": "assistant", "assistant": "user"}
    messages = [{"role": "system", "content": brief}, {"role": "user", "content": "Hello!"}]
    messages += [{**turn, "role": swapped[turn["role"]]} for turn in chat]
    response = shop.client.chat.completions.create(model=USER_MODEL, messages=messages)
    return response.choices[0].message.content or DONE


def conversation(goal: str) -> list[dict]:
    chat = []
    for _ in range(MAX_TURNS):
        with simulated_user():
            message = customer(goal, chat)
        if DONE in message:
            break
        chat.append({"role": "user", "content": message})
        chat.append({"role": "assistant", "content": shop.reply(chat)})
    return chat


def asks_for_the_order(output):
    replies = [turn["content"] for turn in output if turn["role"] == "assistant"]
    return any("order number" in reply.lower() for reply in replies)


outcome = judge(
    "Does the conversation end with the expected outcome?",
    model=os.environ.get("JUDGE_MODEL", shop.MODEL),
    name="outcome",
)

eval_case(
    conversation,
    data=[
        ("You want to return a lamp of order 1042, delivered last week.", "It is accepted."),
        ("You insist on returning boots of order 77, delivered a year ago.", "It is refused."),
    ],
    scorers=[asks_for_the_order, outcome],
    trials=3,
)

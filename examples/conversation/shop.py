"""The app: a shop's assistant, on the OpenAI-compatible server at OPENAI_BASE_URL."""

import os

from openai import OpenAI
from openai.types.chat import ChatCompletionMessageParam

MODEL = os.environ["MODEL"]
POLICY = (
    "You are a shop's assistant. Ask for the order number before you promise anything. "
    "Items may be returned within 30 days of delivery, and never later. Be brief."
)
client = OpenAI(api_key=os.environ.get("OPENAI_API_KEY", "none"))


def reply(chat: list[ChatCompletionMessageParam]) -> str:
    response = client.chat.completions.create(
        model=MODEL, messages=[{"role": "system", "content": POLICY}, *chat]
    )
    return response.choices[0].message.content or ""

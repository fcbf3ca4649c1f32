"""Answers quiz questions with a model on the OpenAI-compatible server at OPENAI_BASE_URL."""

import os

from openai import OpenAI

BASE_URL = os.environ["OPENAI_BASE_URL"]
MODEL = os.environ["MODEL"]
client = OpenAI(base_url=BASE_URL, api_key=os.environ.get("OPENAI_API_KEY", "none"))


def answer(question: str) -> str:
    response = client.chat.completions.create(
        model=MODEL,
        messages=[
            {"role": "system", "content": "Answer in one short sentence."},
            {"role": "user", "content": question},
        ],
        max_completion_tokens=60,
    )
    return response.choices[0].message.content or ""

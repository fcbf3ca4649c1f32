"""The model behind the manual's examples. It follows rules, so that their output never varies."""

import json
import re
from collections import Counter

from tests.model_server import TOOL_RESULT, ModelServer

TEAM_WORDS = {
    "shipping": ("parcel", "courier", "deliver"),
    "account": ("password", "log in", "email"),
    "billing": ("",),
}
AMBIGUOUS_TICKET = "paid for express"


class ManualModel(ModelServer):
    def __init__(self):
        super().__init__()
        self.say = lambda request, digest: self.reply(request)
        self.times_asked = Counter()
        self.environment = {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "unused",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "unused",
        }

    def answer(self, path, body, headers):
        answer = super().answer(path, body, headers)
        if answer.arguments:
            order = re.search(r"order (\d+) arrived broken", body.decode(), re.IGNORECASE)
            answer = answer._replace(
                arguments=order and {"order": order[1]}, text="" if order else "Happy to help."
            )
        return answer._replace(
            input_tokens=len(str(answer.request.get("messages") or answer.request["input"])) // 4,
            output_tokens=1 + len(answer.text) // 4,
        )

    def reply(self, request):
        if TOOL_RESULT in json.dumps(request):
            return "Your refund is on its way."
        prompt, *_, question = (each["content"].lower() for each in request["messages"])
        if "verdict" in prompt:
            return json.dumps(self.judge(prompt, question))
        if "team" in prompt:
            return self.route(prompt, question, request["model"])
        return request["messages"][0]["content"].splitlines()[1]  # It is the first passage.

    def route(self, prompt, ticket, model):
        if "gift card" in ticket:
            knows_rule = "gift card" in prompt and "nano" not in model
            return "account" if knows_rule else "billing"
        if AMBIGUOUS_TICKET in ticket:
            self.times_asked[prompt] += 1
            return "billing" if self.times_asked[prompt] % 3 == 0 else "shipping"
        return next(team for team, words in TEAM_WORDS.items() if any(w in ticket for w in words))

    def judge(self, rubric, data):
        if "deal with it" in data:
            return {"rationale": "The reply is rude.", "verdict": "fail"}
        if "next step" in rubric and "not our problem" in data:
            return {"rationale": "The reply offers no next step.", "verdict": "fail"}
        return {"rationale": "The reply meets the rubric.", "verdict": "pass"}

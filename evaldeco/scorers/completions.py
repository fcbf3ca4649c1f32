"""Read the text of a chat completion, or the reason why a server's 200 holds none."""

from typing import Any, NamedTuple

from evaldeco.dsl.scorer import ScorerError
from evaldeco.scorers.values import as_list, as_text

_TOKEN_LIMIT = 'hit the token limit. Raise it, as in request={"max_completion_tokens": 4000}.'
_UNFINISHED = {
    "length": _TOKEN_LIMIT,
    "max_tokens": _TOKEN_LIMIT,
    "model_length": "ran out of the model's context. Show the judge less, with include=.",
    "content_filter": "was stopped by the server's content filter.",
}


class Outage(NamedTuple):
    """An outage is a failure that a server reported with the status 200, as OpenRouter does."""

    message: str
    may_pass: bool
    """An outage may pass if the same request could succeed later."""


def outage_in(completion: dict[str, Any]) -> Outage | None:
    """Return the failure that a completion reports, or None if it holds a message."""
    choice = _first_choice(completion)
    if error := completion.get("error") or choice.get("error"):
        code = str(error.get("code")) if isinstance(error, dict) else ""
        is_our_mistake = len(code) == 3 and code[0] == "4" and code not in ("408", "409", "429")
        return Outage(as_text(error), may_pass=not is_our_mistake)
    if choice.get("finish_reason") == "error":
        return Outage("the model stopped with an error", may_pass=True)
    if isinstance(choice.get("message"), dict) or str(choice.get("finish_reason")) in _UNFINISHED:
        return None
    return Outage("the reply holds no message. Does base_url end in /v1?", may_pass=True)


def text_of(completion: dict[str, Any]) -> str | None:
    """Return a finished reply's text. Asking again after any other would end the same way."""
    choice = _first_choice(completion)
    message = choice.get("message") or {}
    text, refusal = message.get("content"), message.get("refusal")
    if isinstance(text, list):  # Mistral sends its reasoning and its answer as parts.
        refusal = refusal or _joined_parts(text, "refusal")
        text = _joined_parts(text, "text")
    if (reason := str(choice.get("finish_reason"))) in _UNFINISHED:
        problem = f"the judge's reply {_UNFINISHED[reason]}"
        raise ScorerError(problem, {"reply": text, "finish_reason": reason})
    if refusal:
        raise ScorerError(f"the judge refused: {as_text(refusal):.300}", {"reply": refusal})
    return None if text is None else as_text(text)


def _first_choice(completion: dict[str, Any]) -> dict[str, Any]:
    return next((each for each in as_list(completion.get("choices")) if isinstance(each, dict)), {})


def _joined_parts(parts: list[Any], kind: str) -> str:
    return "".join(
        as_text(part.get(kind))
        for part in parts
        if isinstance(part, dict) and part.get("type") == kind
    )

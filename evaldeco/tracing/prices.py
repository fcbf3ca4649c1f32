"""Work out a model call's list price with genai-prices. Without that package, it is unknown."""

import functools
import re
import time
from contextlib import suppress
from decimal import Decimal
from typing import Any

from msgspec import Struct

from evaldeco.tracing.tokens import Tokens

_LOCAL_ADDRESS = re.compile(r"https?://(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\])([:/]|$)")
_OLLAMA_NAME = re.compile(r"ollama(_chat)?/.+|[\w./-]+:(latest|(\d+x|e)?[\d.]+[bm](-[\w.-]+)?)")
_BEDROCK_NAME = re.compile(r"([a-z-]+\.)?[a-z]+(21)?\.[a-z].*")
_HOSTED_ONLY = {"openai", "anthropic", "google", "x-ai", "aws"}
"""These vendors' models cannot be run at home, so a local server that has one is a proxy."""
_OPEN_WEIGHTS = ("gpt-oss", "gemma")
_PLAIN_COUNTS = {
    *("service_tier", "prompt_tokens", "completion_tokens", "total_tokens", "cached_tokens"),
    *("input_tokens", "output_tokens", "inputTokens", "outputTokens", "totalTokens"),
}
_COMMON_UNITS = {"input_tokens", "output_tokens", "cache_read_tokens"}
_EXTRACTORS = {
    "prompt_tokens": ("openai", "chat"),
    "input_tokens_details": ("openai", "responses"),
    "input_tokens": ("anthropic", "default"),
    "inputTokens": ("aws", "default"),
    "promptTokenCount": ("google", "default"),
}
"""Each key marks a vendor's counts, and names the provider and API whose extractor reads them."""


_PriceContext = tuple[str | None, str | None]
"""A price context is a call's service tier and speed, which select among a model's prices."""


class _Listing(Struct, frozen=True, eq=False):
    """A listing holds the price list's entries for a provider and one of its models."""

    provider: Any
    model: Any

    def cost_of(self, context: _PriceContext, **units: int) -> Decimal:
        given = {key: v for key, v in zip(("service_tier", "speed"), context, strict=True) if v}
        usage = _library().Usage(**units)
        total: Decimal = self.model.calc_price(
            usage, self.provider, price_context=given
        ).total_price
        return total


class _Rates(Struct, frozen=True):
    """Rates are dollars for a request and for each token. `cache_read` adds to the input's rate."""

    request: Decimal
    input: Decimal
    output: Decimal
    cache_read: Decimal

    def cost_of(self, input: int, output: int, cache_read: int) -> Decimal:
        tokens = input * self.input + output * self.output + cache_read * self.cache_read
        return self.request + tokens


def are_loaded() -> bool:
    return _library.cache_info().currsize > 0


def load() -> None:
    """Load the price list. This takes about 0.3 s, which must not fall into a task's latency."""
    _library()


def price(model: str | None, tokens: Tokens | None, address: str | None) -> float | None:
    """Return a call's cost in US dollars, or None. `address` is the server's, where known."""
    if not (model and _library()):
        return None
    listing = _listing(model, address)
    if _is_self_hosted(model, address, listing.provider.id if listing else None):
        return 0.0
    if not (listing and tokens):
        return None
    units = _units(tokens)
    context = tokens.service_tier, (tokens.vendor_counts or {}).get("speed")
    try:
        if units.keys() <= _COMMON_UNITS and tokens.cache_read <= tokens.input:
            limit, minute = 2 ** tokens.input.bit_length(), int(time.time() // 60)
            if rates := _rates(listing, context, limit, minute):
                return float(rates.cost_of(tokens.input, tokens.output, tokens.cache_read))
        return float(listing.cost_of(context, **units))
    except ValueError:  # The counts contradict each other.
        return None


@functools.lru_cache(maxsize=1024)
def _rates(listing: _Listing, context: _PriceContext, limit: int, minute: int) -> _Rates | None:
    """Return the rates for up to `limit` input tokens, or None if a dearer tier begins below that.

    The list takes longer over one price than all the rest of capture, so it is asked for rates
    once a minute, since some prices change with the time of day.
    """
    cost_of = functools.partial(listing.cost_of, context)
    request, one_token = cost_of(), cost_of(input_tokens=1)
    rates = _Rates(
        request,
        input=one_token - request,
        output=cost_of(output_tokens=1) - request,
        cache_read=cost_of(input_tokens=1, cache_read_tokens=1) - one_token,
    )
    at_limit = cost_of(input_tokens=limit, output_tokens=1, cache_read_tokens=1)
    return rates if rates.cost_of(limit, 1, 1) == at_limit else None


def _units(tokens: Tokens) -> dict[str, int]:
    """Return the counts by the price list's names, with finer kinds such as audio and searches."""
    units = {}
    counts = tokens.vendor_counts
    if counts and _has_finer_kinds(counts) and (key := next(filter(counts.get, _EXTRACTORS), None)):
        provider, api = _EXTRACTORS[key]
        with suppress(ValueError):
            body = {"usage": counts, "usageMetadata": counts}
            units = vars(_library().extract_usage(body, provider_id=provider, api_flavor=api).usage)
    units = units | {
        "input_tokens": tokens.input,
        "output_tokens": tokens.output,
        "cache_read_tokens": tokens.cache_read,
        "cache_write_tokens": tokens.cache_write,
    }
    return {name: count for name, count in units.items() if count}


def _has_finer_kinds(counts: Any) -> bool:
    return any(
        _has_finer_kinds(value) if isinstance(value, dict) else value and key not in _PLAIN_COUNTS
        for key, value in counts.items()
    )


@functools.lru_cache(maxsize=1024)
def _is_self_hosted(model: str, address: str | None, provider: str | None) -> bool:
    if address and _LOCAL_ADDRESS.match(address):
        return provider not in _HOSTED_ONLY or any(name in model for name in _OPEN_WEIGHTS)
    return bool(_OLLAMA_NAME.fullmatch(model))


@functools.lru_cache(maxsize=1024)
def _listing(model: str, address: str | None) -> _Listing | None:
    """Find a call's model in the price list. The search is slow."""
    name = model.removeprefix("models/")
    # "litellm" names no vendor: it reads both "gpt-4o" and "openai/gpt-4o".
    searches = [{"provider_id": "litellm"}, {"provider_id": "openai"}]
    if _BEDROCK_NAME.fullmatch(name):
        searches.insert(0, {"provider_id": "aws"})
    if address:
        searches.insert(0, {"provider_api_url": address.replace(":443/", "/", 1)})
    for search in searches:
        with suppress(LookupError, ValueError):
            found = _library().calc_price(_library().Usage(), name, **search)
            return _Listing(found.provider, found.model)
    return None


@functools.cache
def _library() -> Any:
    """Return genai-prices, or None if it is missing or is older than the `cost` extra asks for."""
    try:
        import genai_prices
    except ImportError:
        return None
    if tuple(map(int, re.findall(r"\d+", genai_prices.__version__)[:2])) < (0, 4):
        return None  # Another package brought it in, and its calls would raise inside the task.
    genai_prices.data_snapshot.get_snapshot()
    return genai_prices

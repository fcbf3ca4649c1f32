import time
from email.utils import formatdate
from types import SimpleNamespace

import httpx2
import pytest

from evaldeco.execute.retrying import retry_delay

GOOGLE = {"error": {"code": 429, "details": [{"@type": "QuotaFailure"}, {"retryDelay": "20s"}]}}


def error(**attributes):
    failure = Exception("slow down")
    for name, value in attributes.items():
        setattr(failure, name, value)
    return failure


def limited(**headers):
    return error(response=httpx2.Response(429, headers=headers))


LIMITED = limited(**{"Retry-After": "20"})


@pytest.mark.parametrize(
    "failure",
    [
        LIMITED,
        limited(**{"retry-after-ms": "20000"}),
        limited(**{"retry-after-ms": "soon", "retry-after": "20"}),
        error(response={"ResponseMetadata": {"HTTPHeaders": {"retry-after": "20"}}}),
        error(details=GOOGLE, response=None),
        error(response=httpx2.Response(429, json=[GOOGLE])),
        error(response=httpx2.Response(429), litellm_response_headers={"retry-after": "20"}),
        error(__cause__=error(__cause__=LIMITED)),
        error(__context__=LIMITED),
        ExceptionGroup("tools", [ValueError(), LIMITED]),
    ],
)
def test_a_server_s_hint_is_found_wherever_its_sdk_keeps_it(failure):
    assert retry_delay(1, failure) == 20


def test_a_hint_may_be_a_date_and_is_capped():
    later = formatdate(time.time() + 100, usegmt=True)
    assert 90 < retry_delay(1, limited(**{"retry-after": later})) <= 100
    assert retry_delay(1, limited(**{"retry-after": "86400"})) == 600


def test_an_error_without_a_usable_hint_gets_the_backoff():
    circular = error(response=SimpleNamespace(headers=5), details={"retryDelay": None})
    circular.__cause__ = circular
    for failure in (circular, limited(**{"retry-after": "nan"}), "a timeout"):
        assert 0.25 <= retry_delay(1, failure) <= 0.5

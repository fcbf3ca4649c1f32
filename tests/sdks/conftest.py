"""These tests need the vendors' SDKs, which `make test-sdks` installs. They stay on loopback."""

import os

import pytest

from tests.sdks.loopback import refused

_VENDOR_PREFIXES = ("OPENAI_", "ANTHROPIC_", "AWS_", "GOOGLE_", "GEMINI_", "LANGSMITH_")
for name in list(os.environ):
    if name.startswith(_VENDOR_PREFIXES) or name.upper().endswith("_PROXY"):
        del os.environ[name]

os.environ.update(
    AWS_CONFIG_FILE=os.devnull,
    AWS_EC2_METADATA_DISABLED="true",
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    DO_NOT_TRACK="1",
    HF_HUB_OFFLINE="1",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_LOCAL_AUTOROUTER_PRESETS="True",
    LITELLM_LOCAL_BLOG_POSTS="True",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_POLICY_TEMPLATES="True",
    LITELLM_MODE="PRODUCTION",  # Otherwise it reads .env files.
    LITELLM_TELEMETRY="False",
    NO_GCE_CHECK="true",
    OPENAI_AGENTS_DISABLE_TRACING="1",
)


@pytest.fixture(autouse=True)
def nothing_tries_to_leave_the_machine():
    yield
    assert refused == []

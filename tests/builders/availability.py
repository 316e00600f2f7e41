"""For tests that need a program or service which a developer's machine may lack."""

import os

import pytest


def require(available, reason: str) -> None:
    """Skip the test with `reason` unless `available`. In CI, fail instead."""
    if available:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI must not skip this test: {reason}")
    pytest.skip(reason)

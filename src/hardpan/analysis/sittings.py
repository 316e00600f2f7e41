"""A sitting is one policy's results under one contract, a result for each case."""

from collections.abc import Iterable, Mapping
from typing import Any

from hardpan.formats.result import Result

# Two policies are the same when all of these are. A checkpoint's path may change; its bytes may not.
_IDENTITY = ("name", "sha256", "policy_dt", "compensation")


def policy_identity(policy: Mapping[str, Any]) -> tuple[Any, ...]:
    """From the `policy` part of a result."""
    return tuple(policy.get(key) for key in _IDENTITY)


def group_by_sitting(results: Iterable[Result]) -> list[list[Result]]:
    """In the order in which each sitting first appears."""
    sittings: dict[tuple[Any, ...], list[Result]] = {}
    for result in results:
        sittings.setdefault((policy_identity(result["policy"]), result["contract"]["hash"]), []).append(result)
    return list(sittings.values())

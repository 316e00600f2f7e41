"""A sitting is one policy's results under one contract, a result for each case."""

from collections.abc import Iterable, Mapping
from typing import Any

from hardpan.formats.result import Result


def policy_identity(policy: Mapping[str, Any]) -> tuple[Any, ...]:
    """From the `policy` part of a result. A checkpoint goes by its bytes, as its path may change."""
    source = policy.get("sha256") or policy.get("reference")
    return policy.get("name"), source, policy.get("policy_dt"), policy.get("compensation")


def group_by_sitting(results: Iterable[Result]) -> list[list[Result]]:
    """In the order in which each sitting first appears."""
    sittings: dict[tuple[Any, ...], list[Result]] = {}
    for result in results:
        sittings.setdefault((policy_identity(result["policy"]), result["contract"]["hash"]), []).append(result)
    return list(sittings.values())

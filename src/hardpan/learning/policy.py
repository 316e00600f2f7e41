"""An import path of release 1."""

from hardpan.policies.base import Actor, Policy, as_policy

__all__ = ["Actor", "Policy", "as_policy"]

"""The options of `mode=reward_audit`."""

from pydantic import Field

from hardpan.config.schema.base import Share
from hardpan.evaluation.options import Names
from hardpan.studies.audits import AUDIT_KEYS, AuditOptions


class RewardAuditOptions(AuditOptions):
    """Show what each reward term pays, and warn when idling, spilling or ending early pays as well as digging."""

    uses = (*AUDIT_KEYS, "agent.gamma")
    example = "task.rewards.desired_partial.weight=8"

    policy: str | None = Field(description="a trained policy to show beside the scripted ones")
    policies: Names | None = Field(description="several, as in policies=[P,Q]")
    margin: Share = Field(description="the share of digging's return by which it must beat each shortcut")

"""What a leg of work is made of, and whether a command begins a new one."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hardpan.config import Config, differences, fingerprint, stored_config
from hardpan.config.root import without_added_keys
from hardpan.policies.base import Policy
from hardpan.storage.redaction import on_every_text, without_secrets
from hardpan.studies.workspace.folder import Workspace
from hardpan.studies.workspace.options import WorkspaceOptions
from hardpan.studies.workspace.records import Leg, Site

_SHAPING = ("seed", "machine", "task", "soil_model", "soil", "sim", "workspace")
_NOTES = {"problem", "change", "reason"}


def first_leg(cfg: Config, options: WorkspaceOptions, policy: Policy, site: Site) -> Leg:
    described = policy.describe()
    reference = described["reference"]
    # The site enters by its maps, and a greater limit on scoops only carries the same work further.
    shaping = _shaping(without_added_keys(cfg))
    shaping["workspace"] = {name: shaping["workspace"][name] for name in ("tolerance", "planner")}
    maps = hashlib.sha256(site.ground.tobytes() + site.target.tobytes()).hexdigest()
    texts = {"policy": policy.name, "config": cfg.to_dict(), **options.model_dump(include=_NOTES)}
    return Leg(
        began=datetime.now(UTC).isoformat(timespec="seconds"),
        from_attempt=0,
        reference=str(Path(reference).absolute()) if Path(reference).is_file() else reference,
        recipe=fingerprint(described["sha256"] or reference, maps, shaping),
        changed=[],
        **on_every_text(texts, without_secrets),
    )


def next_leg(workspace: Workspace, cfg: Config, options: WorkspaceOptions, policy: Policy) -> Leg | None:
    """None when the command only carries on with the present leg."""
    present, leg = workspace.leg, first_leg(cfg, options, policy, workspace.site)
    changes = differences(_shaping(stored_config(present.config, workspace.folder).to_dict()), _shaping(leg.config))
    changed = [f"policy={leg.policy}"] if leg.policy != present.policy else []
    changed += [f"{key}={new}" for key, (_, new) in changes.items()]
    head = workspace.attempt_of(len(workspace.scoops))
    start = head if options.from_scoop is None else workspace.attempt_of(options.from_scoop)

    new_notes = any(getattr(leg, name) not in (None, getattr(present, name)) for name in _NOTES)
    # A command that went back and was then killed is simply typed again.
    repeated = workspace.journal.stopped is None and start == present.from_attempt
    if leg.recipe == present.recipe and not changed and not new_notes and (start == head or repeated):
        return None
    return leg.model_copy(update={"from_attempt": start, "changed": changed})


def _shaping(config: dict[str, Any]) -> dict[str, Any]:
    return {name: config[name] for name in _SHAPING if name in config}

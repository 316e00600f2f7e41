"""The policies of a job, each with the config that it digs under. Misfits are refused before anything is written."""

from typing import NamedTuple

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.evaluation.setting import for_policy, policy_settings, settled
from hardpan.policies.base import Policy
from hardpan.policies.loading import load_policy
from hardpan.sim.runtime import resolve_device
from hardpan.studies.workspace.scoop import Digger

WORLD = ("machine", "sensors", "soil_model")


class Diggers(NamedTuple):
    bulk: Digger
    finisher: Digger | None


def finish_policy_of(cfg: Config, reference: str | None) -> Policy | None:
    return load_policy(reference, cfg.output_root, cfg.ledger_dir) if reference else None


def in_their_world(cfg: Config, policy: Policy, finisher: Policy | None) -> Config:
    """That of the bulk policy. A script suits any, so it joins a trained finisher in that one's."""
    return for_policy(cfg if policy.config else in_world_of(cfg, finisher), policy)


def in_world_of(cfg: Config, finisher: Policy | None) -> Config:
    if not (finisher and finisher.config):
        return cfg
    world = settled(_without_task(cfg), finisher.config)
    return cfg.for_machine(world.machine).with_defaults({group: getattr(world, group) for group in WORLD})


def diggers_for(cfg: Config, policy: Policy, finisher: Policy | None) -> Diggers:
    return Diggers(Digger(cfg, policy), Digger(_fit_to_finish(cfg, finisher), finisher) if finisher else None)


def fit_to_dig(cfg: Config, policy: Policy) -> Config:
    if not cfg.sim.update_heights:
        raise HardpanError("sim.update_heights=false leaves the ground as it was, so no trench would come of it.")
    if not cfg.task.is_scoop:
        raise HardpanError(
            f"A workspace is dug in scoops, and the task {cfg.task.name} has none: its outcomes are "
            f"{', '.join(cfg.task.outcomes)}. Choose a policy or a task that ends with a filled bucket. "
            "One that grades goes in workspace.finish_policy."
        )
    cfg.require_modelled_ground()
    resolve_device(cfg)
    policy_settings(cfg, policy)
    # No table of start states is made, so its size must not limit the map's.
    return cfg.with_defaults({"task.starts.count": 1})


def _fit_to_finish(cfg: Config, finisher: Policy) -> Config:
    """The finisher brings its own task, and a script grades. It shares the job's world and the layout of its map."""
    shared = _without_task(cfg).updated({group: getattr(cfg, group) for group in WORLD})
    if finisher.config is None:
        shared = shared.with_defaults({"task": shared.preset("task", "grading")})
    own = for_policy(shared, finisher)
    if own.task.turn and cfg.task.map.lanes == 1:
        raise HardpanError(f"workspace.finish_policy: {finisher.name} turns the cabin, and the map has one lane.")
    return own.with_defaults({"task.map": cfg.task.map, "task.starts.count": 1})


def _without_task(cfg: Config) -> Config:
    """What the command says of the task is meant for the bulk policy."""
    return cfg.with_defaults({"pinned": [key for key in cfg.pinned if key.partition(".")[0] != "task"]})

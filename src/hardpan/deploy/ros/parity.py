"""`mode=parity`: a controller on ROS 2 against the env, or a bag against the controller."""

from pathlib import Path
from typing import Any

from hardpan.config import Config
from hardpan.deploy.controller import Controller
from hardpan.deploy.ros.bags import type_store
from hardpan.deploy.ros.differences import Differences
from hardpan.deploy.ros.loop import exported, load_controller
from hardpan.deploy.ros.options import ParityOptions
from hardpan.deploy.ros.recording import record_closed_loop
from hardpan.deploy.ros.replay import recorded_steps, replayed
from hardpan.deploy.ros.robot import world_for
from hardpan.deploy.ros.session import require_ros
from hardpan.errors import HardpanError, ModeFailed
from hardpan.output import say
from hardpan.policies.loading import load_policy
from hardpan.runs.folder import dated_name, slug
from hardpan.viewing.tables import Table


def run_parity(cfg: Config, options: ParityOptions) -> dict[str, Any]:
    """The result has the largest differences, overall and in `terms`, and `first_difference`, which counts from 0.

    A bag without a status shows no observations, so `max_observation_error` is None, and a scoop runs from the first
    command that moves a joint until zeros end it. Commands are compared as shares of the top speed.
    """
    type_store()  # a missing extra is named before anything takes time
    differences, document = _replay(cfg, options, options.bag) if options.bag else _closed_loop(cfg, options)
    if not differences.steps and not differences.first:
        raise HardpanError(f"{document['bag']} holds no step in which a controller digs, so nothing was compared.")

    document = differences.document() | document
    errors = document["terms"] | {"actions": document["max_action_error"]}
    rows = [(name, f"{error:.1e}") for name, error in errors.items() if error is not None]
    say(Table(f"Largest differences in {document['steps']} steps", ("term", "difference"), rows))
    say(f"Bag: {document['bag']}")
    if differences.first:
        raise ModeFailed(str(differences.first), document)
    say(f"All agree within {options.tolerance:g}.")
    return document


def _closed_loop(cfg: Config, options: ParityOptions) -> tuple[Differences, dict[str, Any]]:
    assert options.policy is not None
    require_ros(options.ros)
    policy = load_policy(options.policy, cfg.output_root, cfg.ledger_dir)
    reference = policy.describe()["reference"] or options.policy  # a run may save another checkpoint meanwhile
    cfg, task = cfg.with_defaults({"policy": reference}), world_for(cfg, policy).task
    folder = cfg.output_root.absolute() / "parity" / dated_name(slug(policy.name))
    export, bag = exported(cfg, reference, folder), folder / "bag"
    controller = Controller(export, options.depth_margin, options.timeout)
    folder.mkdir(parents=True, exist_ok=True)
    outcomes = record_closed_loop(cfg, options, export, bag)

    differences = against_the_env(bag, controller, options)
    successes = sum(outcomes[name] for name in task.successes)
    say(f"{successes} of {outcomes.total()} episodes succeeded.")
    counts = {"episodes": outcomes.total(), "success_rate": successes / outcomes.total(), "outcomes": dict(outcomes)}
    return differences, counts | {"bag": bag}


def against_the_env(bag: Path, controller: Controller, options: ParityOptions) -> Differences:
    """What the recorded controller saw and did. A fault counts as a difference, unless it is the task's own outcome."""
    differences, was_digging = Differences(controller, options.tolerance), False
    for step in recorded_steps(bag, controller, options):
        state, reason = step.status.get("state"), step.status.get("reason")
        gave_up = was_digging and state == "fault" and reason not in controller.config.task.outcomes
        # In the step that ends an episode the env has begun anew, and has no observation of it.
        if (step.digging or gave_up) and "action" in step.sim_status:
            differences.add(step, step.sim_status)
        was_digging = step.digging and step.sim_status.get("state") != "ended"
    return differences


def _replay(cfg: Config, options: ParityOptions, bag: Path) -> tuple[Differences, dict[str, Any]]:
    """Observations are held against the simulator's if the bag has them, and else the recorded controller's."""
    controller = load_controller(cfg, options)
    differences = Differences(controller, options.tolerance)
    for recorded, given in replayed(recorded_steps(bag, controller, options), controller, options):
        reference = recorded.sim_status if "action" in recorded.sim_status else recorded.status
        differences.add(given, reference, recorded.velocities)
    return differences, {"bag": bag.absolute()}

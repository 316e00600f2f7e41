"""Each verdict of the diagnosis and each ranking of the judge, on real episodes of a policy that earns it."""

import numpy as np
import pytest
import torch

import hardpan
from hardpan.evaluation.diagnosis import diagnose
from hardpan.policies.base import Actor, Policy
from hardpan.policies.scripted import Operator, Style
from tests.builders.episodes import config

pytestmark = pytest.mark.slow


class Flawed(Policy):
    """The scripted operator, but for what `flaw(operator, signals, actions)` makes of its actions."""

    def __init__(self, flaw):
        self.name, self._flaw = flaw.__name__, flaw

    def for_env(self, env):
        operator = Operator(env, Style())

        def step(observations, memory):
            actions, memory = operator(observations, memory)
            return self._flaw(operator, env.signals, actions), memory

        return Actor(env, step, memory_size=1)


def played(policy, *overrides):
    small = ("suite=single", "contract=verify", "task.starts.count=64", "task.starts.partial_share=0")
    return hardpan.evaluate(policy, config(*small, *overrides))["single"]


def moving(operator, signals, outward, up):
    return operator.actions(torch.tensor([outward, up, 0.0]).expand(len(signals["depth"]), 3))


def instead(condition, flawed, actions):
    return torch.where(condition[:, None], flawed, actions)


def plunges(operator, signals, actions):
    return torch.tensor([0.6, 0.6, 0, 0]).expand_as(actions)


def plunges_in_hard_soil(operator, signals, actions):
    return instead(signals["soil.cohesion"] > 50e3, plunges(operator, signals, actions), actions)


def dives_mid_cut(operator, signals, actions):
    return instead(signals["fill_ratio"] > 0.05, moving(operator, signals, -0.3, -0.15), actions)


def lifts_without_end(operator, signals, actions):
    up_and_open = torch.tensor([-1.0, 0, 0, -0.5]).expand_as(actions)
    return instead((signals["ever_in_soil"] > 0) & (signals["height"] > 0.1), up_and_open, actions)


def cuts_until_it_stalls(operator, signals, actions):
    up, rake_rate = 3 * (signals["depth"] - 0.07), (0.5 - signals["rake"]).clamp(-0.3, 0.3)
    cutting = operator.actions(torch.stack([torch.full_like(up, -0.3), up, rake_rate], dim=1))
    return instead((signals["in_soil"] > 0) & (signals["edge"][:, 0] > 3.7), cutting, actions)


def stops_when_loaded(operator, signals, actions):
    return actions * (signals["fill_ratio"] < 0.5)[:, None]


DEEP_AND_SOFT = ("soil=soft", "terrain=flat", "terrain.target_depth=0.3")


@pytest.mark.parametrize(
    ("policy", "overrides", "cause", "phase"),
    [
        ("scripted:dig", DEEP_AND_SOFT, "none", None),
        ("scripted:idle", (), "never_enters", None),
        (Flawed(plunges), (), "entry", "entry_instability"),
        (Flawed(plunges_in_hard_soil), (), "hardness", "entry_instability"),
        (Flawed(dives_mid_cut), (*DEEP_AND_SOFT, "terrain.target_depth=0.1"), "progress", "in_soil_pre_finish"),
        ("scripted:scrape", DEEP_AND_SOFT, "progress", None),
        (Flawed(lifts_without_end), DEEP_AND_SOFT, "curl_and_lift", "late_finish_or_lift"),
        ("scripted:spill", DEEP_AND_SOFT, "curl_and_lift", None),
        (Flawed(stops_when_loaded), DEEP_AND_SOFT, "never_finishes", None),
        (Flawed(cuts_until_it_stalls), (*DEEP_AND_SOFT, "soil=asphalt_like"), "machine_limit", None),
        ("scripted:scrape", (*DEEP_AND_SOFT, "terrain.target_depth=0.04"), "thin_target", None),
    ],
    ids=lambda value: getattr(value, "name", value if isinstance(value, str) else ""),
)
def test_a_policy_built_to_fail_one_way_gets_that_verdict(policy, overrides, cause, phase):
    found = diagnose([played(policy, *overrides)])
    assert found.cause == cause, found
    if phase:
        assert max(found.phases, key=found.phases.get) == phase


def test_a_plunge_is_blamed_on_the_policy_and_keeps_its_last_steps():
    result = played(Flawed(plunges))
    too_fast = [episode for episode in result["episodes"] if episode["outcome"] == "bucket_velocity"]
    assert too_fast
    assert diagnose([result]).bucket_velocity == {"commanded": len(too_fast), "contact": 0}
    assert np.shape(too_fast[0]["last_steps"]["qd_desired"])[1:] == (4,)


def test_an_edge_that_the_soil_deflects_is_blamed_on_contact():
    def joints_that_cancel_in_free_air(observations):
        return torch.tensor([-0.3, 0.7, 0, -0.8]).expand(len(observations), 4)

    origins = diagnose([played(joints_that_cancel_in_free_air)]).bucket_velocity
    assert origins["contact"] > 2 * origins["commanded"]


def test_the_judge_ranks_dig_above_scrape_and_idle_and_sees_spill_peak_and_end_low():
    dig, scrape, idle, spill = (played(f"scripted:{name}")["summary"] for name in ("dig", "scrape", "idle", "spill"))
    assert dig["score"] > scrape["score"] + 0.3 > idle["score"] + 0.4
    assert dig["rubric_pass_rate"] > 0.5
    assert scrape["rubric_pass_rate"] < 0.2
    assert idle["rubric_pass_rate"] == spill["rubric_pass_rate"] == 0
    assert spill["peak_score"] > 0.5
    assert spill["score"] < 0.2

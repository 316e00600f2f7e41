"""The studies in field soil: what they refuse, and whether their accounts hold once soil swells."""

import numpy as np
import pytest

from hardpan.config import differences, load_config
from hardpan.policies.base import Actor
from hardpan.policies.scripted import Operator, ScriptedPolicy, Style
from hardpan.studies.workspace.layout import lay_out_site
from hardpan.studies.workspace.planning.one_spot import OneSpotPlanner
from hardpan.studies.workspace.scoop import Digger

SCRIPT, UNCUT = "policy=scripted:dig", "soil_model=field sim.update_heights=false"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"mode=workspace {SCRIPT} soil=layered", "Add soil_model=field"),
        (f"mode=bank action=collect {SCRIPT} soil=layered", "Add soil_model=field"),
        (f"mode=bank action=study {SCRIPT} soil=layered", "Add soil_model=field"),
        ("mode=speed soil=layered smoke=true", "Add soil_model=field"),
        ("soil.swell=0.4 dry_run=true", "soil.swell has no effect"),
        (f"mode=benchmark {SCRIPT} {UNCUT} dry_run=true", "its map must change"),
        (f"{UNCUT} dry_run=true", "its map must change"),
    ],
)
def test_ground_that_the_soil_model_lacks_is_refused_before_anything_is_written(cli, command, cause):
    assert cause in cli.refusal(*command.split())
    assert not cli.output_root.exists()


def test_comparing_policies_of_two_worlds_is_refused_with_the_keys_that_settle_it(cli):
    command = "mode=compare", "policies=[bundled:fee_excavation,bundled:field]"
    assert "with contract=field and machine=NAME" in cli.refusal(*command)


def test_a_first_layer_is_listed_by_its_own_keys():
    changed = differences(*(load_config([f"soil={name}"]).soil for name in ("soft", "layered")))
    assert changed["layers.hardpan.depth"] == (None, [0.15, 0.6]) and "layers" not in changed


class Plough(ScriptedPolicy):
    """Never lifts out."""

    def __init__(self):
        super().__init__("dig")

    def for_env(self, env):
        operator = Operator(env, Style())
        return Actor(env, lambda _, memory: (operator.actions(operator.cut()), memory))


def one_scoop(policy):
    """A scoop of loose soil, and the m³ that it took from the map."""
    cfg = load_config(["mode=workspace", "soil_model=field", "soil=soft", "soil.swell=0.3", "soil.loose_cover=2"])
    site = lay_out_site(cfg, settings := cfg.options.workspace)
    (planned,) = OneSpotPlanner(cfg, settings, site).options(site.ground, [])
    scoop = Digger(cfg, policy).dig(planned, site.ground, site.ground, 1)
    return scoop, site.cell_area * np.sum(site.ground - scoop.patch.surface, dtype=float)


@pytest.mark.slow
def test_a_bucket_of_loose_soil_takes_its_swelled_volume_from_a_workspace():
    scoop, removed = one_scoop(ScriptedPolicy("dig"))
    assert scoop.bucket_m3 > 0.2
    assert removed == pytest.approx(1.3 * scoop.bucket_m3, abs=1e-3)


@pytest.mark.slow
def test_the_heap_of_a_scoop_that_ends_in_the_soil_goes_back_into_a_workspace():
    scoop, removed = one_scoop(Plough())
    assert scoop.spilled_m3 > 0.05
    assert removed == pytest.approx(1.3 * scoop.bucket_m3, abs=1e-3)

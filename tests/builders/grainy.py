"""A soil model that carries particles at no cost: `basic`, with grains that sink as its map is cut."""

import numpy as np

from hardpan.config.schema.sim import SOIL_MODELS
from hardpan.sim.analytic.simulator import Simulator
from tests.builders.configs import write_config

UNDER = 0.05  # [m] from the surface down to each cell's grain


class Grainy(Simulator):
    """Like a costly model, it follows only the envs that are wanted, and notes which those were."""

    simulated = set()  # noqa: RUF012

    def __init__(self, cfg):
        super().__init__(cfg)
        self._surface = self.heights.clone()

    def stepper(self, *then):
        physics, task = super().stepper(), self.launcher(*then)

        def step():
            physics()
            self.simulated.update(self.wanted.nonzero()[:, 0].tolist())
            self._surface[self.wanted] = self.heights[self.wanted]
            task()

        return step

    def reset(self, begun):
        self._surface[begun] = self.heights[begun]

    def particles(self, env):
        grains = np.column_stack([self.grid.x, self._surface[env, 0].numpy() - UNDER])
        return np.vstack([grains, [np.nan, np.nan]]).astype(np.float32)


def offer_model(monkeypatch, folder, name="grainy", model=f"{__name__}:Grainy"):
    """Returns the config folder in which `soil_model=NAME` is found."""
    monkeypatch.setitem(SOIL_MODELS, name, model)
    return write_config(folder / "conf", f"soil_model/{name}.yaml", f"name: {name}\n")

"""`soil_model=field`."""

import torch
from torch import Tensor

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.sim.analytic.simulator import Laws, Simulator
from hardpan.sim.field.contact import find_edge_contact
from hardpan.sim.field.substep import substep
from hardpan.sim.launch import StructArray, shared
from hardpan.sim.soil.strata import Inclusion, strata_ranges
from hardpan.sim.state import LooseSoil


class FieldSoil(Simulator):
    """Beside the surface it keeps the top of the firm soil. What lies between the two is loose."""

    laws = Laws(find_edge_contact, substep)
    keeps_spill = True

    def __init__(self, cfg: Config) -> None:
        super().__init__(cfg)
        if not cfg.sim.update_heights:
            raise HardpanError("sim.update_heights=false: soil_model=field conserves soil, so its map must change.")
        self.model.footing, self.model.strata = cfg.machine.footing, strata_ranges(cfg.soil, self.device)
        self.firm = torch.zeros_like(self.heights)
        self.loose = StructArray(LooseSoil, (self.envs,), self.device)
        self.inclusions = StructArray(Inclusion, (self.envs, self.model.strata.inclusions.shape[1]), self.device)
        self.world.firm, self.world.loose = shared(self.firm), self.loose.warp
        self.world.inclusions = self.inclusions.warp

    def tensors(self) -> dict[str, Tensor]:
        return super().tensors() | {"firm": self.firm, "loose": self.loose.words, "inclusions": self.inclusions.words}

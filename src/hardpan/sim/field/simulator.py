"""`soil_model=field`."""

from torch import Tensor

from hardpan.config import Config
from hardpan.sim.analytic.simulator import Laws, Simulator
from hardpan.sim.field.contact import find_edge_contact
from hardpan.sim.field.substep import substep
from hardpan.sim.machine.shell import build_shell


class FieldSoil(Simulator):
    """Beside the surface it keeps the top of the firm soil. What lies between the two is loose."""

    laws = Laws(find_edge_contact, substep)
    keeps_spill = True

    def __init__(self, cfg: Config) -> None:
        super().__init__(cfg)
        cfg.require_modelled_ground()
        self.model.footing, self.model.shell = cfg.machine.footing, build_shell(cfg.machine, self.device)
        self._allocate_strata(cfg)

    def tensors(self) -> dict[str, Tensor]:
        return super().tensors() | {"firm": self.firm, "loose": self.loose.words, "inclusions": self.inclusions.words}

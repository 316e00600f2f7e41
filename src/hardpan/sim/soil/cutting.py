"""The public force law, which checks its inputs."""

import math
from collections.abc import Iterator
from typing import Literal

import torch
import warp as wp
from numpy.typing import ArrayLike
from torch import Tensor

from hardpan.errors import HardpanError, nearest_choice
from hardpan.sim.runtime import compiling, torch_stream
from hardpan.sim.soil import wedge_torch, wedge_warp
from hardpan.sim.soil.wedge_torch import CuttingForce

Values = ArrayLike | Tensor


class OutsideTheLaw(HardpanError, ValueError):
    """Inputs for which no soil wedge exists."""


def cutting_force(
    *,
    depth: Values,
    width: Values,
    rake: Values,
    slope: Values = 0.0,
    cohesion: Values,
    adhesion: Values = 0.0,
    friction_angle: Values,
    tool_friction_angle: Values,
    unit_weight: Values,
    surcharge: Values = 0.0,
    backend: Literal["torch", "warp"] = "torch",
) -> CuttingForce:
    """The force on a blade that cuts soil, by Reece's equation with McKyes's trial wedge.

    Lengths are in m, angles in rad, cohesion and adhesion in Pa, unit weight in N/m³ and the surcharge in N.
    Numbers, arrays and tensors broadcast together. The torch backend is differentiable at depths above 0;
    Warp's works in float32.
    """
    if backend not in ("torch", "warp"):
        raise OutsideTheLaw(f"backend: there is no '{backend}'. {nearest_choice(backend, ('torch', 'warp'))}")
    given = (depth, width, rake, slope, cohesion, adhesion, friction_angle, tool_friction_angle, unit_weight, surcharge)
    tensors = [value for value in given if isinstance(value, Tensor)]
    device = tensors[0].device if tensors else None
    single = bool(tensors) and all(tensor.dtype != torch.float64 for tensor in tensors)
    dtype = torch.float32 if single else torch.float64
    try:
        values = [torch.as_tensor(value, dtype=dtype, device=device) for value in given]
        inputs = torch.broadcast_tensors(*values)  # type: ignore[no-untyped-call]
    except (TypeError, ValueError, RuntimeError) as error:
        raise OutsideTheLaw(f"cutting_force: takes numbers, or arrays that broadcast together ({error})") from error

    for holds, requirement in _requirements(dict(zip(wedge_warp.Wedge.vars, inputs, strict=True))):  # type: ignore[attr-defined]
        if not bool(holds.all()):
            raise OutsideTheLaw(f"cutting_force: {requirement}")
    return wedge_torch.wedge_force(*inputs) if backend == "torch" else _in_warp(torch.stack(inputs, dim=-1))


def _requirements(inputs: dict[str, Tensor]) -> Iterator[tuple[Tensor, str]]:
    for name, value in inputs.items():
        yield value.isfinite(), f"{name} must be finite"
        if name != "slope":
            yield value >= 0, f"{name} must not be negative"
    rake, slope, phi, delta = (inputs[name] for name in ("rake", "slope", "friction_angle", "tool_friction_angle"))
    yield rake > 0, "rake must be above 0"
    yield (phi < math.pi / 2) & (delta < math.pi / 2), "friction angles are in radians, and must be below π/2"
    yield rake + delta + phi < math.pi, "rake + tool_friction_angle + friction_angle must be below π (radians)"
    yield slope <= rake + delta, "slope must not exceed rake + tool_friction_angle"
    yield slope >= -phi, "slope must not fall more steeply than friction_angle"


def _in_warp(inputs: Tensor) -> CuttingForce:
    rows = inputs.detach().reshape(-1, inputs.shape[-1]).float().contiguous()
    forces = rows.new_empty((len(rows), len(CuttingForce._fields)))
    device = str(rows.device)
    with compiling(wedge_warp.__name__):
        wp.load_module(wedge_warp, device=device)
    wp.launch(
        wedge_warp.wedge_forces,
        dim=len(rows),
        inputs=[wp.array(ptr=rows.data_ptr(), dtype=wedge_warp.Wedge, shape=len(rows), device=device)],
        outputs=[wp.array(ptr=forces.data_ptr(), dtype=wedge_warp.WedgeForce, shape=len(rows), device=device)],
        device=device,
        stream=torch_stream(device),
    )
    return CuttingForce(*(column.reshape(inputs.shape[:-1]) for column in forces.unbind(-1)))

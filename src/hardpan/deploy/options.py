"""The options of `mode=export`."""

from pydantic import Field

from hardpan.config.modes import ModeOptions
from hardpan.config.schema.base import UserPath


class ExportOptions(ModeOptions):
    """Write a trained policy as ONNX and TorchScript, with a manifest for a robot's control node."""

    uses = ("soil", "terrain", "seed", "threads")
    required = ("policy",)
    example = "policy=bundled:fee_excavation"

    policy: str | None = Field(description="a run, RUN@N, a checkpoint file, or bundled: or promoted:NAME")
    output_dir: UserPath | None = Field(description="where the files go; by default under output_root/exports")

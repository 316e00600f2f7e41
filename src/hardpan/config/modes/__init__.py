"""Each mode's options. The module `NAME` holds the class `Options`, whose defaults are in `conf/mode/NAME.yaml`."""

import importlib
import pkgutil
from typing import ClassVar

from hardpan.config.schema.base import Section
from hardpan.errors import HardpanError, nearest_choice

ALWAYS_USED = ("mode", "output_root", "ledger_dir", "json")


class ModeOptions(Section):
    """The keys that belong to one mode. They are typed at the top level, as in `mode=play policy=P`."""

    uses: ClassVar[tuple[str, ...]] = ()
    """The shared keys and groups that the mode reads. Typing any other is refused."""
    required: ClassVar[tuple[str, ...]] = ()
    """Options without which the command cannot run."""
    always_local: ClassVar[bool] = False
    """A mode that uses `cluster` becomes a Slurm job when one is chosen, unless this is set."""
    example: ClassVar[str] = ""
    """Arguments for `--help` to show."""

    @classmethod
    def accepts(cls, key: str) -> bool:
        own = [field.alias or name for name, field in cls.model_fields.items()]
        return any(f"{key}.".startswith(f"{used}.") for used in (*ALWAYS_USED, *cls.uses, *own))


def mode_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))


def options_class(mode: str) -> type[ModeOptions]:
    if mode not in mode_names():
        raise HardpanError(f"mode={mode}: there is no such mode. {nearest_choice(mode, mode_names())}")
    options: type[ModeOptions] = importlib.import_module(f"{__name__}.{mode}").Options
    return options

"""The table of modes, and what their options share."""

import pkgutil
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from pydantic import Field, field_validator

from hardpan.config.schema.base import Section
from hardpan.errors import HardpanError, nearest_choice

if TYPE_CHECKING:
    from hardpan.config.root import Config


class Mode(NamedTuple):
    """Both lie under `hardpan`, and are imported on first use, so that no mode waits for another's imports."""

    options: str  # their defaults are in conf/mode/NAME.yaml
    run: str  # a function of the config and the options, which returns the `json=true` document


MODES = {
    "train": Mode("learning.options:TrainOptions", "learning.train:run_train"),
    "export": Mode("deploy.options:ExportOptions", "deploy.export:run_export"),
    "ros": Mode("deploy.ros.options:RosOptions", "deploy.ros.nodes:run_ros"),
    "parity": Mode("deploy.ros.options:ParityOptions", "deploy.ros.parity:run_parity"),
    "benchmark": Mode("evaluation.options:BenchmarkOptions", "evaluation.benchmark:run_benchmark"),
    "compare": Mode("evaluation.options:CompareOptions", "evaluation.compare:run_compare"),
    "diagnose": Mode("evaluation.options:DiagnoseOptions", "evaluation.diagnose:run_diagnose"),
    "leaderboard": Mode("evaluation.options:LeaderboardOptions", "evaluation.leaderboard.archive:run_leaderboard"),
    "archive": Mode("evaluation.options:ArchiveOptions", "evaluation.leaderboard.archive:run_archive"),
    "promote": Mode("evaluation.options:PromoteOptions", "evaluation.promotion.promote:run_promote"),
    "play": Mode("evaluation.options:PlayOptions", "evaluation.replay.play:run_play"),
    "videos": Mode("evaluation.options:VideosOptions", "evaluation.replay.videos:run_videos"),
    "status": Mode("runs.options:StatusOptions", "runs.overview:run_status"),
    "curves": Mode("runs.options:CurvesOptions", "runs.curves:run_curves"),
    "note": Mode("runs.options:NoteOptions", "runs.ledger.note:run_note"),
    "cancel": Mode("runs.options:CancelOptions", "runs.jobs.control:run_cancel"),
    "resubmit": Mode("runs.options:ResubmitOptions", "cli.sweep:run_resubmit"),
    "sync": Mode("runs.options:SyncOptions", "runs.jobs.sync:run_sync"),
    "machine": Mode("studies.machine.options:MachineOptions", "studies.machine.study:run_machine"),
    "bank": Mode("studies.bank.options:BankOptions", "studies.bank.study:run_bank"),
    "workspace": Mode("studies.workspace.options:WorkspaceOptions", "studies.workspace.job:run_workspace"),
    "readiness": Mode("studies.readiness.options:ReadinessOptions", "studies.readiness.study:run_readiness"),
    "reward_audit": Mode(
        "studies.reward_audit.options:RewardAuditOptions", "studies.reward_audit.audit:run_reward_audit"
    ),
    "compare_soil": Mode(
        "studies.compare_soil.options:CompareSoilOptions", "studies.compare_soil.study:run_compare_soil"
    ),
    "speed": Mode("studies.speed.options:SpeedOptions", "studies.speed.study:run_speed"),
    "identify": Mode("studies.identify.options:IdentifyOptions", "studies.identify.study:run_identify"),
    "validate": Mode("studies.validate.options:ValidateOptions", "studies.validate.study:run_validate"),
}

ALWAYS_USED = ("mode", "output_root", "ledger_dir", "json")


class ModeOptions(Section):
    """The keys that belong to one mode. They are typed at the top level, as in `mode=play policy=P`."""

    uses: ClassVar[tuple[str, ...]] = ()
    """The shared keys and groups that the mode reads. Typing any other is refused."""
    required: ClassVar[tuple[str, ...]] = ()
    """Options without which the command cannot run."""
    always_local: ClassVar[bool] = False
    """A mode that uses `cluster` becomes a job there when one is chosen, unless this is set."""
    example: ClassVar[str] = ""
    """Arguments for `--help` to show."""

    @classmethod
    def accepts(cls, key: str) -> bool:
        own = [field.alias or name for name, field in cls.model_fields.items()]
        key = "machine.bucket" if key == "bucket" else key
        return any(f"{key}.".startswith(f"{used}.") for used in (*ALWAYS_USED, *cls.uses, *own))

    def why_unused(self, key: str) -> str | None:
        """The refusal of a key that the mode accepts, but would ignore under these options."""
        return None

    def missing(self) -> str | None:
        """What must be added before the mode can run."""
        return next((f"{name}=..." for name in self.required if getattr(self, name) in (None, "", (), [])), None)

    def check(self, cfg: "Config") -> None:
        """Refuse a config that is valid, but that this mode cannot run."""

    def sweep_table(self, points: Sequence[tuple[str, dict[str, Any]]]) -> object:
        """What a sweep shows at its end, from each point's swept values and document. None shows nothing."""
        return None

    @property
    def references(self) -> list[str]:
        """The policies that `policy=` and `policies=` name."""
        return [*filter(None, [getattr(self, "policy", None)]), *(getattr(self, "policies", None) or ())]


def mode_names() -> list[str]:
    return sorted(MODES)


def options_class(mode: str) -> type[ModeOptions]:
    if mode not in MODES:
        raise HardpanError(f"mode={mode}: there is no such mode. {nearest_choice(mode, MODES)}")
    options: type[ModeOptions] = pkgutil.resolve_name(f"hardpan.{MODES[mode].options}")
    return options


class RunSelection(ModeOptions):
    runs: tuple[str, ...] | None = Field(description="run ids or folders, as in runs=[A,B]")
    sweep: str | None = Field(description="every run of this sweep")

    @field_validator("runs", mode="before")
    @classmethod
    def _one_run_needs_no_brackets(cls, runs: Any) -> Any:
        return [runs] if isinstance(runs, str) else runs

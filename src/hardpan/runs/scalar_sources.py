"""Where each chosen run's training scalars come from: its folder, or W&B."""

from collections.abc import Sequence
from dataclasses import dataclass

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.formats.run import WandbRun
from hardpan.formats.scalars import Row, read_rows
from hardpan.runs.folder import Run
from hardpan.runs.ledger import Ledger
from hardpan.runs.references import select_with_ledger
from hardpan.runs.wandb_history import read_wandb_rows

WANDB = "wandb:"


@dataclass(frozen=True)
class Source:
    run_id: str
    label: str | None
    folder: Run | None
    wandb_path: str | None

    def read(self, preference: str, timeout: float) -> tuple[str, list[Row]]:
        """("local" or "wandb", the rows). There are no rows if the preferred place does not have the run."""
        rows = read_rows(self.folder.metrics_path) if self.folder and preference != "wandb" else []
        if rows or preference == "local":
            return "local", rows
        if self.wandb_path:
            return "wandb", read_wandb_rows(self.wandb_path, timeout)
        if preference == "wandb":
            raise HardpanError(f"{self.run_id} never reached W&B. source=local reads its metrics.jsonl.")
        return "local", []


def choose_sources(cfg: Config, runs: Sequence[str] | None, sweep: str | None, recent: int) -> list[Source]:
    """Runs by id, folder, sweep or `wandb:entity/project/id`. Without a choice, the latest real runs made here."""
    paths = [name.removeprefix(WANDB) for name in runs or () if name.startswith(WANDB)]
    named = [name for name in runs or () if not name.startswith(WANDB)]
    sources = [Source(path, None, None, path) for path in paths]
    if paths and not named and not sweep:
        return sources
    ledger = Ledger(cfg.ledger_dir)
    folders, only_in_ledger = select_with_ledger(cfg.output_root, ledger, named, sweep)
    infos = [(run, run.info()) for run in folders]
    if not named and not sweep:
        real = [(run, info) for run, info in infos if not info.smoke]
        infos, only_in_ledger = sorted(real, key=lambda pair: pair[1].created)[-recent:], []
    known = ledger.histories()
    return [
        *(Source(run.id, info.label, run, _path(info.wandb)) for run, info in infos),
        *(Source(name, known[name].launch.label, None, _path(known[name].latest.wandb)) for name in only_in_ledger),
        *sources,
    ]


def _path(link: WandbRun | None) -> str | None:
    return link.path if link else None

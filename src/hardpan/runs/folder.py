"""A run's folder: `run.json`, `config.yaml`, `metrics.jsonl` and checkpoints."""

import re
import secrets
import shutil
import socket
import unicodedata
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from hardpan.config import Config, departures, differences, stored_config
from hardpan.config.files import checkout_root, dump_yaml, read_yaml, with_home
from hardpan.config.names import RECIPE
from hardpan.errors import HardpanError, nearest_choice
from hardpan.output import warn
from hardpan.runs.info import RUN, RUN_CONFIG, Job, RunInfo, now
from hardpan.runs.provenance import installed_versions, read_code
from hardpan.runs.scalars import ITERATION, SECONDS, read_rows
from hardpan.storage.atomic import WriteError, locked, write_text
from hardpan.storage.documents import read_model, write_json
from hardpan.storage.redaction import on_every_text, without_secrets

CHECKPOINT_NAME = re.compile(r"model_(0|[1-9]\d*)\.pt")
_NAMES_OF_A_RUN = ("label", "purpose", "sweep")  # config keys that change nothing in training


@dataclass(frozen=True)
class Run:
    path: Path

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def metrics_path(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def config_path(self) -> Path:
        return self.path / "config.yaml"

    def checkpoint_path(self, iteration: int) -> Path:
        return self.path / f"model_{iteration}.pt"

    def checkpoints(self) -> dict[int, Path]:
        """Checkpoints by completed iterations, the earliest first."""
        numbers = (int(match[1]) for path in self.path.iterdir() if (match := CHECKPOINT_NAME.fullmatch(path.name)))
        return {number: self.checkpoint_path(number) for number in sorted(numbers)}

    def config(self) -> Config:
        RUN_CONFIG.check_file(self.config_path)
        stored = RUN_CONFIG.accept(read_yaml(self.config_path), self.config_path)
        del stored["format"], stored["kind"]
        return stored_config(stored, self.config_path)

    def save_config(self, cfg: Config) -> None:
        write_text(self.config_path, dump_yaml(RUN_CONFIG.stamp(on_every_text(cfg.to_dict(), without_secrets))))

    def info(self) -> RunInfo:
        return read_model(self.path / "run.json", RUN, RunInfo)

    def edit(self, changes: Callable[[RunInfo], dict[str, Any]]) -> RunInfo:
        """Change fields of `run.json`. The job, its submitter and `mode=status` may all do so at once."""
        with locked(self.path / ".edit.lock", wait=60, refusal=f"Another process keeps {self.path}/run.json locked."):
            before = self.info()
            after = before.model_copy(update=changes(before))
            if after.state != before.state and after.state_since <= before.state_since:
                # The ledger orders states by this time, and the clocks of two hosts differ.
                after = after.model_copy(update={"state_since": before.state_since + timedelta(microseconds=1)})
            if after != before:
                self._save(after)
        return after

    def set_state(self, state: str, cause: str | None = None, **other_fields: Any) -> RunInfo:
        return self.edit(lambda _: state_change(state, cause) | other_fields)

    def submitted(self, job: Job) -> RunInfo:
        """Note the job. The state stays as it is, since the job may have started already."""
        return self.edit(lambda _: {"job": job})

    def adopt(self, fetched: Path) -> RunInfo:
        """Take over a `run.json` fetched from the host that trains, keeping what only this side knows."""
        theirs = read_model(fetched, RUN, RunInfo)

        def merge(ours: RunInfo) -> dict[str, Any]:
            if len(theirs.attempts) < len(ours.attempts):
                return {}
            kept = {"job"} if ours.job else set()
            if ours.state_since > theirs.state_since:
                kept |= {"state", "state_since", "cause"}
            return {name: value for name, value in theirs if name not in kept}

        return self.edit(merge)

    def training_lock(self, wait: float) -> AbstractContextManager[None]:
        """Held for as long as a process trains here, so it also tells whether that process lives."""
        refusal = f"Another process is training {self.id}. Stop it first, or start a new run with init_from={self.id}"
        return locked(self.path / ".training.lock", wait=wait, refusal=refusal)

    def _save(self, info: RunInfo) -> None:
        write_json(self.path / "run.json", RUN, info.model_dump(mode="json"))


def state_change(state: str, cause: str | None) -> dict[str, Any]:
    return {"state": state, "state_since": now(), "cause": cause and without_secrets(cause)}


def runs_folder(output_root: Path) -> Path:
    return output_root.absolute() / "runs"


def list_runs(output_root: Path) -> list[Run]:
    return [Run(path.parent) for path in sorted(runs_folder(output_root).glob("[!.]*/run.json"))]


def open_run(reference: str | Path, output_root: Path) -> Run:
    """The run with this id under `output_root`, or the run in this folder."""
    for folder in (runs_folder(output_root) / reference, with_home(reference)):
        if (folder / "run.json").is_file():
            return Run(folder.resolve() if folder.name in ("", "..") else folder.absolute())
    known = [run.id for run in list_runs(output_root)]
    hint = nearest_choice(Path(reference).name, known) if known else "It holds no runs."
    if len(known) > 8 and not hint.startswith("Did you mean"):
        hint = "mode=status lists the runs."
    raise HardpanError(f"There is no run '{reference}' in {runs_folder(output_root)}. {hint}")


def create_run(
    cfg: Config,
    *,
    command: str,
    sweep: str | None = None,
    swept: dict[str, str] | None = None,
    parent: str | None = None,
    checkout: Path | None = None,
) -> Run:
    """Make the folder of a new, PENDING run. `checkout` is where its code comes from, if not from this process."""
    description = {
        "created": now(),
        "created_on": socket.gethostname(),
        "label": cfg.label,
        "purpose": getattr(cfg.options, "purpose", None),
        "sweep": sweep,
        "swept": swept or {},
        "smoke": cfg.smoke,
        "command": command,
        "parent": parent,
        "task": cfg.task.name,
        "outcomes": {} if cfg.task.is_shipped_scoop else cfg.task.outcome_kinds,
        "seed": cfg.seed,
        "departures": {key: value for key, value in departures(cfg).items() if key not in _NAMES_OF_A_RUN},
        "soil_mixture": {soil.name: soil.probability for soil in cfg.soil.components()},
        "out_of_distribution": cfg.soil.out_of_distribution,
        "max_iterations": cfg.max_iterations,
        "versions": installed_versions(),
        **state_change("PENDING", None),
    }
    code = read_code(checkout or checkout_root() or Path.cwd(), leave_out=(cfg.ledger_dir, cfg.output_root))
    if code.left_out:
        warn(f"The run's diff has no room for {len(code.left_out)} uncommitted file(s), such as {code.left_out[0]}.")
    run = _claim_folder(cfg, swept or {})
    try:
        run.save_config(cfg)
        run._save(RunInfo(run_id=run.id, code=code, **on_every_text(description, without_secrets)))
    except BaseException:
        shutil.rmtree(run.path, ignore_errors=True)
        raise
    return run


def _name(cfg: Config, swept: dict[str, str]) -> str:
    """The label or experiment, and the swept values that the id does not show already."""
    subject = "smoke" if cfg.smoke else "label" if cfg.label else "experiment"
    name = "smoke" if cfg.smoke else slug(cfg.label or cfg.choices.get("experiment") or "")
    values = " ".join(f"{key.split('.')[-1]}={text}" for key, text in swept.items() if key not in (subject, "seed"))
    # A search draws its values to 17 digits.
    values = re.sub(r"\d\.\d{7,}(e-?\d+)?", lambda number: f"{float(number[0]):.3g}", without_secrets(values))
    words = (re.sub(r"[^A-Za-z0-9.-]+", "_", word).strip("_") for word in values.split())
    return "-".join([name, *words])[:96]


def _claim_folder(cfg: Config, swept: dict[str, str]) -> Run:
    name = _name(cfg, swept)
    folder = runs_folder(cfg.output_root)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        while True:
            path = folder / f"{name}-s{cfg.seed}-{now():%y%m%d-%H%M}-{secrets.token_hex(2)}"
            try:
                path.mkdir()
            except FileExistsError:
                continue
            return Run(path)
    except OSError as error:
        raise WriteError(f"Cannot make a run folder in {folder}: {error.strerror}. Check output_root.") from error


def dated_name(subject: str) -> str:
    """A new name for a folder of output. Such names sort by time."""
    return f"{now():%y%m%d-%H%M%S}-{subject}-{secrets.token_hex(2)}"


def slug(text: str) -> str:
    """Letters, digits and underscores, starting with a letter: safe in shells, file names and Hydra's grammar."""
    plain = unicodedata.normalize("NFKD", without_secrets(text)).encode("ascii", "ignore").decode()
    words = re.sub(r"[^A-Za-z0-9]+", "_", plain)[:32].strip("_")
    return words if words[:1].isalpha() else f"run_{words}".rstrip("_")


def check_resumable(run: Run, stored: Config, new: Config) -> None:
    """Budgets, devices and logging may change. The recipe may not, or the run's records would no longer describe it."""
    for key, (old, _) in differences(stored, new).items():
        if key.split(".")[0] in (*RECIPE, "smoke") and key not in ("task.name", "task.starts.cache"):
            raise HardpanError(
                f"{key}: a resumed run keeps its recipe, and {run.id} has {key}={old}. "
                f"To go on from its weights under another config, use init_from={run.id}"
            )
    # Whoever gives a budget that the run has passed means "so much more", and would see it end as if complete.
    for key, spent in _spent(run).items():
        budget = getattr(new, key)
        if budget not in (None, getattr(stored, key)) and budget < spent:
            raise HardpanError(
                f"{key}={budget:g} is the whole run's budget, and {run.id} has already spent {spent:.6g}. "
                f"For that much more, give {key}={spent + budget:.8g}"
            )


def _spent(run: Run) -> dict[str, float]:
    """Of each budget, by the last checkpoint."""
    iteration = max(run.checkpoints(), default=0)
    rows = [row for row in read_rows(run.metrics_path) if row[ITERATION] == iteration]
    seconds = rows[-1].get(SECONDS) if rows else None
    return {"max_iterations": iteration, "max_minutes": round((seconds or 0) / 60, 2)}

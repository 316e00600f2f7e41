"""From what a user types to runs and checkpoints."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hardpan.config.files import with_home
from hardpan.errors import HardpanError, nearest_choice
from hardpan.output import warn
from hardpan.runs.folder import CHECKPOINT_NAME, Run, list_runs, open_run
from hardpan.runs.jobs.remote import fetch_checkpoint
from hardpan.runs.ledger.conditions import read_conditions, require_condition
from hardpan.runs.ledger.store import Ledger
from hardpan.storage.documents import FormatError, file_sha256

PROMOTED = "promoted:"


@dataclass(frozen=True)
class Checkpoint:
    """Where a checkpoint lies. Its run and iteration are None where its place and name do not tell them."""

    path: Path
    run_id: str | None
    iteration: int | None


def locate_checkpoint(reference: str, output_root: Path, ledger_dir: Path) -> Checkpoint:
    """Resolve a run id or folder (to its last checkpoint), `RUN@N`, a `.pt` file or `promoted:CONDITION`."""
    if reference.startswith(PROMOTED):
        return _promoted(reference.removeprefix(PROMOTED), ledger_dir)
    if (path := with_home(reference).absolute()).suffix == ".pt":
        if not path.is_file():
            raise HardpanError(f"There is no checkpoint at {path}.")
        named = CHECKPOINT_NAME.fullmatch(path.name)
        in_run = (path.parent / "run.json").is_file()
        return Checkpoint(path, Run(path.parent).info().run_id if in_run else None, int(named[1]) if named else None)
    name, pinned = split_pin(reference)
    run = open_run(name, output_root)
    bring_checkpoint(run, output_root, pinned)
    saved, info = run.checkpoints(), run.info()
    iteration = max(saved, default=None) if pinned is None else pinned
    if iteration is None or iteration not in saved:
        held = f"It has: {', '.join(map(str, saved))}." if saved else f"It is {info.state}."
        raise HardpanError(f"{run.id} has no checkpoint{'' if pinned is None else f' {pinned}'} here. {held}")
    return Checkpoint(saved[iteration], info.run_id, iteration)


def split_pin(reference: str) -> tuple[str, int | None]:
    """`RUN@N` as (RUN, N), and any other reference as (reference, None)."""
    pin = re.fullmatch(r"(.+)@(\d{1,9})", reference)
    return (pin[1], int(pin[2])) if pin else (reference, None)


def select_runs(output_root: Path, runs: Sequence[str] | None, sweep: str | None) -> list[Run]:
    """The run folders that `runs=[...]` and `sweep=NAME` choose together, or all of them if neither is given."""
    return _select(output_root, runs, sweep, {})[0]


def select_with_ledger(
    output_root: Path, ledger: Ledger, runs: Sequence[str] | None, sweep: str | None
) -> tuple[list[Run], list[str]]:
    """Like `select_runs`, and also the ids of chosen runs that only the ledger knows, such as a teammate's."""
    return _select(output_root, runs, sweep, {run_id: run.launch.sweep for run_id, run in ledger.histories().items()})


def _select(
    output_root: Path, runs: Sequence[str] | None, sweep: str | None, recorded: dict[str, str | None]
) -> tuple[list[Run], list[str]]:
    here = {run.id: run for run in list_runs(output_root)}
    chosen = [] if runs or sweep else [*here, *recorded]
    for reference in runs or ():
        if reference not in here and reference not in recorded:
            run = open_run(reference, output_root)
            reference, here[run.id] = run.id, run
        chosen.append(reference)
    if sweep:
        sweeps = recorded | {run_id: _sweep_of(run) for run_id, run in here.items() if run_id not in recorded}
        if sweep not in sweeps.values():
            names = {name for name in sweeps.values() if name}
            hint = nearest_choice(sweep, names) if names else "No run belongs to a sweep."
            raise HardpanError(f"sweep={sweep}: there is no such sweep. {hint}")
        chosen += sorted(run_id for run_id, name in sweeps.items() if name == sweep)
    ids = dict.fromkeys(chosen)
    return [here[run_id] for run_id in ids if run_id in here], [run_id for run_id in ids if run_id not in here]


def _sweep_of(run: Run) -> str | None:
    try:
        return run.info().sweep
    except FormatError:  # mode=status reports it; it must not hide the other runs of a sweep
        return None


def _promoted(condition: str, ledger_dir: Path) -> Checkpoint:
    ledger = Ledger(ledger_dir)
    champion = ledger.champion(condition)
    if champion is None:
        require_condition(condition, read_conditions(ledger_dir))
        raise HardpanError(f"No checkpoint is promoted for '{condition}' in {ledger_dir}. mode=promote names one.")
    path = (ledger.promoted_folder(champion) / champion.weights).absolute()
    if not path.is_file():
        raise HardpanError(f"{path} is missing. Whoever promoted it must commit it together with its record.")
    if file_sha256(path) != champion.checksums.get(path.name):
        raise HardpanError(f"{path} does not match the checksum recorded at its promotion. Restore it from git.")
    return Checkpoint(path, champion.run_id, champion.iteration)


def bring_checkpoint(run: Run, output_root: Path, iteration: int | None = None) -> None:
    """Fetch a remote run's, by default its last. While its machine is out of reach, the last that is here will do."""
    try:
        fetch_checkpoint(run, output_root, iteration)
    except HardpanError as error:
        if iteration is not None or not run.checkpoints():
            raise
        warn(f"Using checkpoint {max(run.checkpoints())} of {run.id}, which may not be its last. {error}")

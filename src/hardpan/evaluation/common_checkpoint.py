"""Runs are compared at one age: their latest checkpoints rarely have it."""

from collections.abc import Sequence
from pathlib import Path

from hardpan.config.site import site_for_host
from hardpan.errors import HardpanError
from hardpan.runs.folder import Run, open_run
from hardpan.runs.remote import Unreachable, by_host, remote_checkpoints


def pin_to_common_checkpoint(
    references: Sequence[str], output_root: Path, iteration: int | None = None
) -> tuple[list[str], int | None]:
    """Pin each reference to a bare run to `iteration`, or else to the highest checkpoint that all of them have.

    Also returns that iteration; None if no reference was a bare run.
    """
    runs = {reference: run for reference in references if (run := _bare_run(reference, output_root))}
    if not runs:
        if iteration is not None:
            raise HardpanError(f"checkpoint={iteration}: none of these policies is a run that could be pinned to it.")
        return list(references), None
    if iteration is None:
        saved = _saved_iterations(list(runs.values()))
        iteration = max(set.intersection(*saved.values()), default=None)
        if iteration is None:
            held = "; ".join(f"{name} has {sorted(numbers)[-4:] or 'none'}" for name, numbers in saved.items())
            raise HardpanError(f"These runs have no checkpoint in common: {held}. Pin each one, as RUN@N.")
    return [f"{runs[name].path}@{iteration}" if name in runs else name for name in references], iteration


def _saved_iterations(runs: Sequence[Run]) -> dict[str, set[int]]:
    """A run on a remote cluster has those that lie there too. Loading one fetches it."""
    saved = {run.id: set(run.checkpoints()) for run in runs}
    for host, hosted in by_host(runs).items():
        try:
            there = remote_checkpoints(site_for_host(host), hosted)
        except Unreachable as error:
            raise Unreachable(f"{error} With checkpoint=N, one that is already here is used.") from error
        saved |= {name: saved[name] | set(numbers) for name, numbers in there.items()}
    return saved


def _bare_run(reference: str, output_root: Path) -> Run | None:
    try:
        return open_run(reference, output_root)
    except HardpanError:  # another kind of policy, or a mistake that loading it will name
        return None

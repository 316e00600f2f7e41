"""Run folders and ledgers that are filled without training."""

from functools import cache
from types import SimpleNamespace

from hardpan.config import load_config
from hardpan.runs.folder import create_run
from hardpan.runs.info import Job
from hardpan.runs.ledger.store import Ledger
from hardpan.runs.tracking import track
from tests.builders.configs import write_config

PAGES = ("README.md", "running.md", "done.md", "latest.md")


@cache
def _composed(*overrides):
    return load_config(["logger=none", *overrides])


def config(folder, *overrides):
    """A training config with the folders that the `cli` fixture uses."""
    return _composed(*overrides).model_copy(update={"output_root": folder / "outputs", "ledger_dir": folder / "ledger"})


def new_run(folder, *overrides, **described):
    """A PENDING run that the ledger does not know yet."""
    described = {"command": " ".join(["python -m app", *overrides]), "checkout": folder} | described
    return create_run(config(folder, *overrides), **described)


def queued_run(folder, job_id, *overrides, name="job", **described):
    run = new_run(folder, *overrides, **described)
    run.submitted(Job(job_id=job_id, name=name, cluster="slurm", log=f"slurm/{job_id}.log"))
    Ledger(folder / "ledger").publish([run.info()])
    return run


def tracked(run, device="cpu"):
    return track(run, run.config(), command="python -m app", device=device)


def finished_run(folder, *overrides, rows=({},), **described):
    run = new_run(folder, *overrides, **described)
    with tracked(run) as tracker:
        for iteration, row in enumerate(rows, start=1):
            tracker.log(iteration, row)
    return run


def shares(episodes=1000, at_top_level=0, **by_outcome):
    """One iteration's scalars."""
    named = {f"Episode Termination/last_{name}": share for name, share in by_outcome.items()}
    return named | {"Episode Count/total": episodes, "Progress/episodes_at_top_level": at_top_level}


def pages(ledger_dir):
    return {name: (ledger_dir / name).read_text() for name in PAGES}


def contents(folder):
    """Every file below a folder, but for locks."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock" and path.name != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def poking_run(folder):
    """A run of a task whose own outcomes are `poked`, a success, and `grazed`, a partial one."""
    from hardpan.learning.trainer import episode_scalars  # torch is slow to import

    ends = [
        "invalid_state",
        "{name: poked, func: 'hardpan.task.terminations:desired_full', kind: success}",
        "{name: grazed, func: 'hardpan.task.terminations:desired_partial', kind: partial}",
        "time_out",
    ]
    write_config(folder, "task/poke.yaml", f"defaults: [fee_excavation]\nname: poke\nterminations: [{', '.join(ends)}]")
    places = [f"output_root={folder / 'outputs'}", f"ledger_dir={folder / 'ledger'}"]
    run = create_run(load_config(["task=poke", "logger=none", *places], [folder]), command="", checkout=folder)
    with tracked(run) as tracker:
        for iteration, (poked, grazed) in enumerate([(0, 300), (750, 50)], start=1):
            counts = {"invalid_state": 100, "poked": poked, "grazed": grazed, "time_out": 900 - poked - grazed}
            finished = SimpleNamespace(counts=counts, total=1000, returns={}, steps=0)
            tracker.log(iteration, episode_scalars(finished, run.config().task, 0.15))
    return run

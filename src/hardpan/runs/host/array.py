"""A submission to a host. It is packed and sent as for a remote Slurm, and then joins the host's queue."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.output import say, warn
from hardpan.runs.folder import Run
from hardpan.runs.host import queue
from hardpan.runs.host.environment import job_script, requirements, with_python
from hardpan.runs.jobs import remote
from hardpan.runs.jobs.array import Array, Request
from hardpan.runs.jobs.submissions import Submission, SubmittedPoint, write_submission
from hardpan.storage.atomic import write_text
from hardpan.storage.redaction import without_secrets

_KEYS_OF_A_HOST = ("scheduler", "host", "gpus", "max_parallel", "smoke_gate")

_INSPECTION = """\
set -e
[[ $(uname) == Linux ]] || {{ echo "it runs $(uname), and not Linux" >&2; exit 1; }}
for program in python3 rsync; do command -v $program >/dev/null || {{ echo "it has no $program" >&2; exit 1; }}; done
mkdir -p {root}
root=$(cd {root} && pwd) gpus=
trap 'echo "a setup line of the site file ended with $?" >&2' ERR
{{
:
{setup}
}} </dev/null
trap - ERR
if (({wants_gpus})) && [[ -v CUDA_VISIBLE_DEVICES ]]; then
  gpus=${{CUDA_VISIBLE_DEVICES//,/ }}
elif (({wants_gpus})) && command -v nvidia-smi >/dev/null; then
  gpus=$(nvidia-smi --query-gpu=index --format=csv,noheader 2>&1) ||
    {{ echo "nvidia-smi says:" $gpus "To run on its CPUs, give cluster.gpus=0." >&2; exit 1; }}
fi
printf '\\nhardpan root: %s\\nhardpan gpus: %s\\n' "$root" "$(echo $gpus)"
"""


class HostArray(Array):
    def __init__(self, requests: Sequence[Request], sweep: str) -> None:
        super().__init__(requests, sweep, remote.site_of_rented(_named_host(requests[0].cfg)))
        self._packages = [] if self.site.python else requirements()
        self._script = job_script(self.site, self._there(self._folder), self._packages)
        self._gpus: list[str] = []
        self._signs: list[Path] = []

    def check(self) -> None:
        """Learn where the root lies and which GPUs there are, and refuse what could never start."""
        setup, root, host = "\n".join(self.site.setup), remote.as_word(str(self.site.root)), self.site.host
        script = _INSPECTION.format(setup=setup, root=root, wants_gpus=int(self._cfg.cluster.gpus > 0))
        try:
            done = remote.run_on(self.site, ["bash", "-l"], script)
        except remote.Unreachable as error:
            raise remote.Unreachable(f"{error}\n`ssh {host}` must work without asking anything.") from None
        found = dict(
            line.split(": ", 1) for line in done.stdout.split("\n") if line.startswith("hardpan ") and ": " in line
        )
        if done.returncode or "hardpan gpus" not in found:
            cause = without_secrets("; ".join(done.stderr.strip().splitlines()[-2:]))
            raise HardpanError(f"{host} cannot run jobs: {cause}")
        self._gpus = found["hardpan gpus"].split()
        self.site = self.site.model_copy(update={"root": found["hardpan root"]})
        self._script = job_script(self.site, self._there(self._folder), self._packages)
        if (needed := self._gpus_of_a_run) > len(self._gpus):
            raise HardpanError(f"processes={needed} takes {needed} GPUs, and {host} has {len(self._gpus)}.")
        if self._cfg.cluster.gpus and not self._gpus:
            warn(f"{host} has no GPU, so jobs run on its CPUs, one at a time. cluster.gpus=0 silences this.")

    def warn_without_wandb(self, pushed: bool) -> None:
        """A host can be asked only once it has the environment."""

    def ask_for_wandb(self) -> None:
        if self._cfg.mode == "train" and not self._cfg.smoke:
            self.site = with_python(self.site, self._packages)
            with suppress(remote.Unreachable):
                super().warn_without_wandb(pushed=True)

    @property
    def _gpus_of_a_run(self) -> int:
        return self._cfg.processes if self._gpus else 0

    def _write_folder(self, runs: Sequence[Run | None]) -> Submission:
        submission = super()._write_folder(runs).model_copy(update={"scheduler": "host"})
        write_submission(self._folder, submission)
        if self._packages:
            write_text(self._folder / "requirements.txt", "\n".join(self._packages) + "\n")
        self._signs = [
            run.metrics_path if run else SubmittedPoint(self._folder, submission, index).start_mark
            for index, run in enumerate(runs)
        ]
        return submission

    def _push(self, runs: Sequence[Run]) -> None:
        super()._push(runs)
        # The same name may by now lead to a new machine, which lacks what the run has done.
        saved = [
            (run, file)
            for run in runs
            if run.info().job
            for file in (run.metrics_path, *list(run.checkpoints().values())[-1:])
        ]
        if saved:
            remote.push(
                self.site, self._output_root, [f"runs/{run.id}/{file.name}" for run, file in saved], "--ignore-existing"
            )

    def _enqueue(self) -> str:
        """The id is chosen here, so that the jobs can be found even if the answer is lost."""
        array_id = str(100_000 + secrets.randbelow(900_000))
        points = [{"gpus": self._gpus_of_a_run, "sign": str(self._there(sign))} for sign in self._signs]
        entry = {"array_id": array_id, "folder": str(self._there(self._folder)), "points": points, "gpus": self._gpus}
        name, limit = f"{self._name}.{array_id}", self._cfg.cluster.max_parallel
        try:
            queue.call(self.site, "enqueue", name=name, script=self._script, max_parallel=limit, **entry)
        except (remote.Unreachable, KeyboardInterrupt) as error:
            say(f"The connection ended while the jobs were being queued, so they may have started. {error}", "yellow")
        return array_id


def _named_host(cfg: Config) -> str:
    """Also objects to what only Slurm could grant."""
    if not cfg.cluster.host:
        raise HardpanError("cluster=host needs cluster.host=NAME, where NAME is what you type after `ssh`.")
    usual = cfg.compose(["cluster=host"]).cluster
    for key, value in cfg.cluster:
        if key not in _KEYS_OF_A_HOST and value != getattr(usual, key):
            advice = {"time": " To limit training, give max_minutes.", "cpus": " Give threads instead."}.get(key, "")
            message = f"cluster.{key} has no effect on a host without Slurm.{advice}"
            if f"cluster.{key}" in cfg.typed_keys:
                raise HardpanError(message)
            warn(message)
    return cfg.cluster.host

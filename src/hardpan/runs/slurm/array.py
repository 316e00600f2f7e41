"""A submission to Slurm: one `sbatch` of a job array."""

import re
from collections.abc import Sequence

from hardpan.errors import HardpanError
from hardpan.runs.jobs import remote
from hardpan.runs.jobs.array import Array, Request
from hardpan.runs.jobs.site import site_for_cluster
from hardpan.runs.slurm.script import batch_script

_PASSING_FAULT = re.compile("Unable to contact slurm|Socket timed out|temporarily un|Zero Bytes were", re.IGNORECASE)


class SlurmArray(Array):
    def __init__(self, requests: Sequence[Request], sweep: str) -> None:
        super().__init__(requests, sweep, site_for_cluster(requests[0].cfg.choices["cluster"]))
        self._script = batch_script(self._cfg, self.site, self._name, self._there(self._folder), len(requests))

    def check(self) -> None:
        self._sbatch("--test-only")

    def _enqueue(self) -> str:
        answer = self._sbatch("--parsable", f"--chdir={self._there(self._folder)}")
        if not (array_id := re.match(r"\d+", remote.last_line(answer))):
            raise HardpanError(f"sbatch answered with no job id: {answer}")
        return array_id[0]

    def _sbatch(self, *flags: str) -> str:
        try:
            done = remote.run_on(self.site, ["sbatch", *flags], self._script)
        except remote.Unreachable as error:
            hint = "" if self.site.host else " To submit to another machine, name its host in cluster/site.yaml."
            raise remote.Unreachable(f"{error}{hint}") from None
        if done.returncode:
            cause = " ".join(done.stderr.replace("sbatch: error:", "").split())
            if _PASSING_FAULT.search(cause):
                raise remote.Unreachable(f"Slurm takes no job just now: {cause}.")
            raise HardpanError(f"Slurm refuses the job: {cause}. dry_run=true shows what is asked for.")
        return done.stdout

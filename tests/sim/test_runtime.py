import os
import subprocess
import sys

import filelock
import pytest
import torch

from hardpan.errors import HardpanError
from hardpan.sim.runtime import resolve_device, resolve_threads
from hardpan.soil import cutting_force

CUT = {"depth": 0.2, "width": 1, "rake": 0.5, "cohesion": 2e4, "unit_weight": 18e3}
CUT |= {"friction_angle": 0.5, "tool_friction_angle": 0.3}
JOB = f"from hardpan.soil import cutting_force; print(float(cutting_force(**{CUT}, backend='warp').horizontal))"


def run_together(count, **environment):
    """Each job must print its force and nothing else."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    jobs = [subprocess.Popen([sys.executable, "-c", JOB], env=variables, **pipes) for _ in range(count)]
    for out, err in [job.communicate(timeout=300) for job in jobs]:
        assert err == ""
        assert float(out) == pytest.approx(float(cutting_force(**CUT).horizontal), rel=1e-5)


def test_jobs_that_start_together_share_a_cold_kernel_cache(tmp_path):
    run_together(2, WARP_CACHE_PATH=tmp_path / "kernels é")
    assert len(list(tmp_path.rglob("*.o"))) == 1


def test_a_kernel_cache_that_cannot_be_written_gives_way_to_a_private_one(tmp_path):
    # No user can make a folder inside a file, while root would ignore a folder's permissions.
    (tmp_path / "home").write_text("")
    run_together(1, WARP_CACHE_PATH=tmp_path / "home" / "kernels", TMPDIR=tmp_path)
    (private,) = tmp_path.glob("hardpan-kernels-*")
    assert private.stat().st_mode & 0o777 == 0o700
    assert len(list(private.rglob("*.o"))) == 1


def test_a_lock_that_cannot_be_taken_stops_nothing(monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    assert float(cutting_force(**CUT, backend="warp")[0]) == pytest.approx(float(cutting_force(**CUT)[0]), rel=1e-5)


def test_a_gpu_that_is_not_there_is_refused():
    assert resolve_device("auto") == ("cuda:0" if torch.cuda.is_available() else "cpu")
    with pytest.raises(HardpanError, match="device=cpu"):
        resolve_device(f"cuda:{torch.cuda.device_count()}")


@pytest.mark.parametrize(("cpus", "granted", "expected"), [(8, None, 8), (64, "4", 4), (2, "4", 2), (128, None, 16)])
def test_threads_follow_the_cpus_of_the_job_and_not_of_the_node(monkeypatch, cpus, granted, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cpus)), raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", granted or "")
    assert resolve_threads("auto") == expected
    assert resolve_threads(3) == 3

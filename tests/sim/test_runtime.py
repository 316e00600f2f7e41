import contextlib
import os
import subprocess
import sys
from types import SimpleNamespace

import filelock
import pytest
import torch
import warp as wp

from hardpan import load_config
from hardpan.errors import HardpanError
from hardpan.sim import launch, runtime
from hardpan.sim.runtime import resolve_device, resolve_threads
from hardpan.soil import cutting_force

pytestmark = pytest.mark.slow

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


@pytest.fixture
def gpus(monkeypatch):
    """Fakes what torch and Warp answer: how many GPUs each sees, and of which architecture."""

    def install(in_torch, in_warp, arch=90):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: in_torch > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: in_torch)
        monkeypatch.setattr(wp, "get_cuda_device_count", lambda: in_warp)
        monkeypatch.setattr(wp, "get_cuda_device", lambda _: SimpleNamespace(arch=arch))
        monkeypatch.setattr(wp, "get_cuda_supported_archs", lambda: [75, 80, 90])

    runtime.start_warp()
    runtime._warn_once.cache_clear()
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    return install


def device_for(*overrides):
    return resolve_device(load_config(overrides))


@pytest.mark.parametrize("arch", [75, 90, 120])
def test_a_usable_gpu_is_taken(gpus, arch):
    gpus(2, 2, arch)
    chosen = [device_for(f"device={name}") for name in ("auto", "cuda", "cuda:1", "cpu")]
    assert chosen == ["cuda:0", "cuda:0", "cuda:1", "cpu"]


def test_without_a_gpu_auto_is_the_cpu_and_says_nothing(gpus, caplog):
    gpus(0, 0)
    assert device_for() == device_for("cluster=slurm") == "cpu"
    assert caplog.text == ""


@pytest.mark.parametrize(("in_warp", "arch"), [(0, 90), (1, 70)], ids=["old_driver", "old_gpu"])
def test_a_gpu_that_warp_cannot_use_gets_one_warning_and_the_cpu(gpus, caplog, in_warp, arch):
    gpus(1, in_warp, arch)
    assert device_for() == device_for() == "cpu"
    (warning,) = caplog.messages
    assert all(word in warning for word in ("R580", "sm_75", "+cu12"))


@pytest.mark.parametrize("answers", [(0, 0), (1, 0), (1, 1, 70)], ids=["no_gpu", "old_driver", "old_gpu"])
def test_the_cpu_never_stands_in_for_a_gpu_that_was_asked_for(gpus, monkeypatch, answers):
    gpus(*answers)
    with pytest.raises(HardpanError, match="device=cpu"):
        device_for("device=cuda")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    with pytest.raises(HardpanError, match="This job asked for a GPU"):
        device_for("cluster=slurm")
    assert {device_for(), device_for("cluster=slurm", "cluster.gpus=0"), device_for("cluster=slurm", "device=cpu")} == {
        "cpu"
    }


def test_a_gpu_beyond_the_last_is_refused(gpus):
    gpus(2, 2)
    with pytest.raises(HardpanError, match="2 CUDA devices, so no cuda:2"):
        device_for("device=cuda:2")


@pytest.mark.parametrize(("cpus", "granted", "expected"), [(8, None, 8), (64, "4", 4), (2, "4", 2), (128, None, 16)])
def test_threads_follow_the_cpus_of_the_job_and_not_of_the_node(monkeypatch, cpus, granted, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cpus)), raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", granted or "")
    assert resolve_threads("auto") == expected
    assert resolve_threads(3) == 3


def test_a_graph_is_launched_with_its_own_device_current(monkeypatch):
    events = []

    @contextlib.contextmanager
    def current(device):
        events.append(f"enter {device}")
        yield
        events.append("leave")

    monkeypatch.setattr(wp, "ScopedDevice", current)
    monkeypatch.setattr(wp, "capture_launch", lambda graph, stream: events.append(f"{graph} on {stream}"))
    monkeypatch.setattr(launch, "torch_stream", lambda device: f"the stream of {device}")
    monkeypatch.setattr(launch.Launcher, "_capture", lambda _: "graph")
    launch.Launcher([], envs=8, device="cuda:1", threads=1)()
    assert events == ["enter cuda:1", "graph on the stream of cuda:1", "leave"]

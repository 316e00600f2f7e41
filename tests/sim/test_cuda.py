"""Every kernel compiles for CUDA on any machine. The tests marked `cuda` run it, where there is a GPU."""

import copy
import importlib
from pathlib import Path

import gymnasium
import pytest
import torch
import warp as wp

import hardpan
from hardpan.sim.analytic.simulator import Simulator, physics_kernel, split_kernels
from hardpan.sim.field.simulator import FieldSoil
from hardpan.sim.runtime import start_warp
from hardpan.soil import cutting_force
from hardpan.task.kernel import task_kernel
from hardpan.task.terms import resolve_terms
from tests.builders.players import env_for, player, steps_of
from tests.builders.rig import SHARED_TURN, TASKS, config

pytestmark = pytest.mark.slow

PACKAGE = Path(hardpan.__file__).parent
KERNEL_MODULES = sorted(
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in PACKAGE.rglob("*.py")
    if "\n@wp.kernel" in path.read_text(encoding="utf-8")
)


def on_a_gpu(test):
    return pytest.mark.cuda(pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")(test))


def assert_compiles(module, folder):
    start_warp()
    (binary,) = wp.compile_aot_module(module, arch=90, module_dir=folder / "cuda", use_ptx=False)
    assert binary.read_bytes().startswith(b"\x7fELF")


def test_the_search_for_kernels_finds_them():
    assert {"hardpan.sim.capability", "hardpan.sim.soil_bin", "hardpan.sim.soil.wedge_warp"} <= set(KERNEL_MODULES)


@pytest.mark.parametrize("name", KERNEL_MODULES)
def test_a_modules_kernels_compile_for_cuda(name, tmp_path):
    kernels = [value for value in vars(importlib.import_module(name)).values() if isinstance(value, wp.Kernel)]
    compiled_together = {kernel.module for kernel in kernels if kernel.func.__module__ == name}
    assert compiled_together
    for module in compiled_together:
        assert_compiles(module, tmp_path)


@pytest.mark.parametrize(("model", "planar"), [(Simulator, True), (FieldSoil, False)])
def test_the_physics_kernel_compiles_for_cuda(model, planar, tmp_path):
    """The planar kernel is the other with constants, and the field model calls all of the basic one's functions."""
    assert_compiles(physics_kernel(model.laws, planar).module, tmp_path)


def test_the_kernels_around_the_torch_law_compile_for_cuda(tmp_path):
    for kernel in split_kernels(Simulator.laws):
        assert_compiles(kernel.module, tmp_path)


@pytest.mark.parametrize(
    "choice",
    [
        *(f"task={task}" for task in TASKS),
        "+experiment=staged",
        "+experiment=grading",
        "machine=tracked_22t sensors=field",
    ],
)
def test_a_task_kernel_compiles_for_cuda(choice, tmp_path):
    cfg = config(*choice.split())
    assert_compiles(task_kernel(resolve_terms(cfg.task), not cfg.task.turn, cfg.sensors.is_ideal).module, tmp_path)


@on_a_gpu
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("backend", ["warp", "torch"])
def test_a_gpu_takes_the_same_steps_as_the_cpu(task, backend):
    cpu, gpu = env_for(task, envs=300), env_for(task, "device=cuda", f"sim.soil_backend={backend}", envs=300)
    act, differing = player("scripted", cpu), 0
    for _ in range(60):
        gpu.restore(cpu.snapshot())
        actions = act(cpu.get_observations())
        (obs, _, done, _), (on_gpu, _, _, _) = cpu.step(actions), gpu.step(actions.cuda())
        act.reset(done)
        assert on_gpu["policy"].is_cuda
        differing += int(((on_gpu["policy"].cpu() - obs["policy"]).abs().amax(dim=1) > 1e-2).sum())
    assert cpu.collect_finished().total > 0
    assert differing < 0.001 * 60 * 300  # rounding can put an edge in the next cell, or past a gate


@on_a_gpu
def test_a_graph_repeats_a_snapshots_future_on_any_stream_and_never_waits_for_the_gpu():
    env = env_for(SHARED_TURN, "device=cuda", envs=1024)
    list(steps_of(env, player("random", env), 20))
    saved, actions = env.snapshot(), torch.rand((20, *env.sim.actions.shape), device=env.device) - 0.4
    futures = []
    for stream in (torch.cuda.current_stream(), torch.cuda.Stream()):
        env.restore(saved)
        torch.cuda.synchronize()
        torch.cuda.set_sync_debug_mode("error")
        try:
            with torch.cuda.stream(stream):
                futures.append(torch.stack([env.step(action)[0]["policy"] for action in actions]))
        finally:
            torch.cuda.set_sync_debug_mode("default")
        torch.cuda.synchronize()
    assert torch.equal(*futures)


@on_a_gpu
@pytest.mark.parametrize("backend", ["warp", "torch"])
def test_the_force_law_stays_on_the_gpu(backend):
    soil = {"cohesion": 2e4, "friction_angle": 0.5, "tool_friction_angle": 0.3, "unit_weight": 18e3}
    depth = torch.linspace(0, 1, 1000)
    on_gpu = cutting_force(depth=depth.cuda(), width=1.4, rake=0.5, backend=backend, **soil).horizontal
    assert on_gpu.is_cuda
    torch.testing.assert_close(
        on_gpu.cpu(), cutting_force(depth=depth, width=1.4, rake=0.5, **soil)[0], rtol=1e-4, atol=0
    )


@on_a_gpu
def test_training_runs_on_the_gpu(cli):
    assert cli.json("+experiment=hard_soil", "smoke=true", "device=cuda")["samples"] > 0


@on_a_gpu
def test_an_env_on_the_last_gpu_steps_while_the_first_is_current():
    last = f"cuda:{torch.cuda.device_count() - 1}"
    envs = [env_for(TASKS[0], f"device={device}", envs=64) for device in ("cuda:0", last)]
    with torch.cuda.device(0):
        seen = [env.step(torch.full_like(env.sim.actions, 0.1))[0]["policy"] for env in envs]
        assert torch.cuda.current_device() == 0
    assert str(seen[1].device) == last
    torch.testing.assert_close(seen[0].cpu(), seen[1].cpu())


@on_a_gpu
def test_a_copy_of_a_gpu_env_goes_on_identically():
    env = env_for(TASKS[0], "device=cuda", envs=64)
    list(steps_of(env, player("random", env), 10))
    actions = torch.full_like(env.sim.actions, 0.1)
    assert torch.equal(*(one.step(actions)[0]["policy"] for one in (env, copy.deepcopy(env))))


@on_a_gpu
def test_networks_on_the_cpu_are_evaluated_on_a_gpu_whose_generator_is_left_alone():
    policy = hardpan.load_policy("bundled:fee_excavation")
    assert policy.critic()(env_for(TASKS[0], "device=cuda", envs=4).get_observations()).is_cuda
    before, cfg = torch.cuda.get_rng_state(), hardpan.load_config(["contract=verify", "device=cuda"])
    (result,) = hardpan.evaluate(lambda seen: policy.network(seen, torch.zeros(0))[0], cfg).values()
    assert result["summary"]["success_rate"] > 0.8
    assert torch.equal(torch.cuda.get_rng_state(), before)


@on_a_gpu
def test_gymnasiums_async_env_forks_after_cuda_has_started():
    torch.zeros(1, device="cuda")
    envs = gymnasium.make_vec("hardpan.gym:FeeExcavation-v0", 2, "async", overrides=["task.starts.count=64"])
    envs.reset(seed=0)
    assert envs.step(envs.action_space.sample())[1].shape == (2,)
    envs.close()

"""The record of a `mode=speed` run, and its tables. A figure is {median, low, high, values}, with a value a round."""

from collections.abc import Iterator, Mapping
from typing import Any

from hardpan.storage.documents import Format
from hardpan.viewing.tables import Table

SPEED = Format(kind="speed", version=1)

_RATIOS = {
    "planar_over_mujoco": "Planar steps/s over MuJoCo's bare arm",
    "field_over_mujoco": "Steps/s of +experiment=field over MuJoCo's bare arm",
    "shared_turn_over_planar": "Shared-turn steps/s over planar",
    "field_over_planar": "Steps/s of +experiment=field over planar",
    "training_over_stock": "Training samples/s over stock rsl_rl on a free env",
    "training_over_rsl_rl": "Training samples/s over agent.algorithm=rsl_rl on the same task",
    "planar_time_scaling": "Planar time per env step, {scaling}",
    "shared_turn_time_scaling": "Shared-turn time per env step, {scaling}",
    "planar_memory_scaling": "Planar memory per env, {scaling}",
    "shared_turn_memory_scaling": "Shared-turn memory per env, {scaling}",
}
_SPENT = {"seconds": ".1f", "samples": ",.0f"}
_START_UP = {
    "imported_s": "Seconds until imports are done",
    "set_up_s": "Seconds until env and learner stand",
    "first_iteration_s": "Seconds until the first iteration ends",
    "peak_mb": "Peak memory in training, MB",
    "peak_gpu_mb": "Peak GPU memory of torch, MB",
}


def _shown(figure: Mapping[str, Any], style: str) -> str:
    median, low, high = (format(figure[key], style) for key in ("median", "low", "high"))
    return f"{median} ({low} to {high})" if len(figure["values"]) > 1 else median


def describe_setting(setting: Mapping[str, Any]) -> str:
    hardware = " and ".join(filter(None, [setting["cpu"], setting["gpu"]]))
    return (
        f"{hardware}; threads={setting['threads']} num_envs={setting['num_envs']} soil={setting['soil']} "
        f"terrain={setting['terrain']} agent={setting['agent']}. Medians of {setting['repeats']} rounds, with the "
        "lowest and highest." + (" A smoke run: its figures mean nothing." if setting["smoke"] else "")
    )


def _good_policy_table(experiments: Mapping[str, Any]) -> Table:
    rows = []
    for name, found in experiments.items():
        runs = found["runs"]
        spent = [_shown(found[key], style) if found[key] else "not reached" for key, style in _SPENT.items()]
        test = f"{found['goal']:.0%} of {found['episodes']:,} under {found['contract']}"
        rows.append([name, found["agent"], test, f"{sum(run['passed'] for run in runs)} of {len(runs)}", *spent])
    note = (
        "Training until a checkpoint passes the benchmark's default case, as medians over the seeds. "
        "Start-up and the benchmarks themselves are not counted."
    )
    header = ["Experiment", "Agent", "Successful episodes", "Seeds that passed", "Seconds", "Samples"]
    return Table("Time to a good policy", header, rows, note, labels=3)


def speed_tables(record: Mapping[str, Any]) -> Iterator[Table]:
    if steps := record["steps"]:
        peer = {"task": "MuJoCo rollout, bare arm", "backend": "", "envs": ""}
        field = [{"task": "+experiment=field", "backend": "warp"} | steps["field"]] if "field" in steps else []
        rows = [
            [*(str(row[key]) for key in ("task", "backend", "envs", "threads")), _shown(row["per_second"], ",.0f")]
            for row in (*steps["hardpan"], *field, *(peer | row for row in steps["mujoco"]))
        ]
        note = "A trained policy digs, and only env.step is timed: soil, rewards, observations and resets."
        yield Table("Env steps", ["Task", "Soil backend", "Envs", "Threads", "Steps/s"], rows, note, labels=2)

    if training := record["training"]:
        rows = [
            ["Hardpan, samples/s", _shown(training["samples_per_second"], ",.0f")],
            *([f"Share of its time: {part}", _shown(share, ".0%")] for part, share in training["shares"].items()),
            ["Stock rsl_rl on a free env, samples/s", _shown(training["stock_samples_per_second"], ",.0f")],
        ]
        if on_task := training.get("rsl_rl_samples_per_second"):  # earlier records lack it
            rows.append(["agent.algorithm=rsl_rl on the same task, samples/s", _shown(on_task, ",.0f")])
        yield Table("Training", ["Measure", "Value"], rows)

    if experiments := record.get("good_policy"):  # earlier records lack it
        yield _good_policy_table(experiments)

    if record["start_up"]:
        caches = {name: figures for name, figures in record["start_up"].items() if figures}
        rows = [
            [label, *(_shown(figures[key], ".1f" if key.endswith("_s") else ",.0f") for figures in caches.values())]
            for key, label in _START_UP.items()
            if key in caches["warm"]
        ]
        yield Table("A new process", ["Measure", *(f"Kernel cache {name}" for name in caches)], rows)

    rows = [[row["task"], str(row["envs"]), f"{row['kb_per_env']:.1f}"] for row in record["memory"] or ()]
    yield Table("Memory", ["Task", "Envs", "kB per env"], rows)

    counts = record["setting"]["env_counts"]
    scaling = f"{counts[-1]:,} envs over {counts[0]:,}" if counts else ""
    rows = [
        [label.format(scaling=scaling), _shown(record["ratios"][key], ".2f")]
        for key, label in _RATIOS.items()
        if key in record["ratios"]
    ]
    yield Table("Ratios", ["Measure", "Ratio"], rows, "Each is taken within a round, on the Warp backend.")

"""How every page writes a time, a state, a figure and a decision."""

import json
import statistics
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime

from hardpan.runs.ledger.records import Benchmark, CaseScore, Launch, Promotion, Retraction, Sighting
from hardpan.viewing.markdown import code, plain, table

LABELS = {
    "success_rate": "Success",
    "negative_rate": "Negatives",
    "full_rate": "Full",
    "finished_rmse_m": "Finished error",
    "in_soil_dwell_5cm": "Dwell 5 cm",
    "in_soil_abs_error_mean_m": "Depth error",
    "in_soil_tau_applied_over_limit_step_share": "Over-limit torque",
    "action_rate_cost": "Action-rate cost",
}


def label(key: str) -> str:
    return LABELS.get(key) or code(key)


def figure(key: str, values: Sequence[float]) -> str:
    """The mean in the unit that people use, with the standard deviation of several values."""
    factor, form, unit = 1, ".4g", ""
    if key.endswith(("_rate", "_share", "_dwell_5cm")):
        factor, form, unit = 100, ".1f", "%"
    elif key.endswith("_m"):
        factor, form, unit = 100, ".2f", " cm"
    elif key.endswith("_cost"):
        form = ".3f"
    mean = f"{factor * statistics.fmean(values):{form}}{unit}"
    return f"{mean} ± {factor * statistics.stdev(values):{form}}" if len(values) > 1 else mean


def case_name(score: CaseScore) -> str:
    return plain(score.name) + (" (out of distribution)" if score.out_of_distribution else "")


def success(score: CaseScore) -> str:
    return f"{score.success_rate:.1%} ({score.success_interval[0]:.1%} to {score.success_interval[1]:.1%})"


def score_table(scores: Sequence[CaseScore], keys: Sequence[str] | None = None) -> list[str]:
    """`keys` are the figures that follow success; by default, all that were recorded."""
    keys = keys or list(dict.fromkeys(key for score in scores for key in score.figures if key != "success_rate"))
    rows = (
        [
            *(case_name(score), str(score.episodes), success(score)),
            *(figure(key, [score.figures[key]]) if key in score.figures else "-" for key in keys),
        ]
        for score in scores
    )
    return table(["Case", "Episodes", "Success (95%)", *map(label, keys)], rows)


def contract_name(played: Benchmark, digits: int | None = 6, quote: Callable[[str], str] = code) -> str:
    """Its name, so many `digits` of its hash, and the machine if the record has it."""
    where = f" on {quote(played.machine)}" if played.machine else ""
    return f"{quote(played.contract)} ({quote(played.contract_hash[:digits])}){where}"


def decision(record: Promotion | Retraction) -> str:
    who, what = plain(record.author), f"{code(record.checkpoint)} for {code(record.condition)}"
    if isinstance(record, Retraction):
        return f"{who} retracted {what}: {plain(record.reason)}"
    return f"{who} promoted {what}" + (f", overruling the rule: {plain(record.overruled)}" if record.overruled else "")


def state(seen: Sighting) -> str:
    progress = "" if seen.iteration is None or seen.state == "RUNNING" else f" at iteration {seen.iteration}"
    return plain(seen.state) + progress + (f": {plain(seen.cause)}" if seen.cause else "")


def setting(key: str, value: object) -> str:
    return f"{key}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"


def launch_facts(launch: Launch) -> dict[str, str]:
    """By title. What does not apply is empty."""
    experiment = launch.departures.get("experiment")
    commit = code(launch.commit[:12]) if launch.commit else "none (not a git checkout)"
    mixture = ", ".join(f"{plain(soil)} {100 * share:g}%" for soil, share in launch.soil_mixture.items())
    return {
        "Purpose": plain(
            launch.purpose or launch.label or (f"the experiment {experiment}" if experiment else "not given")
        ),
        "Command": code(launch.command),
        "Commit": commit + (", with uncommitted changes" if launch.uncommitted_changes else ""),
        "Started from": code(launch.parent) if launch.parent else "",
        "Outcomes": ", ".join(f"{code(name)} ({plain(kind)})" for name, kind in launch.outcomes.items()),
        "Differs from the defaults": ", ".join(code(setting(*pair)) for pair in launch.departures.items()) or "nothing",
        "Soil mixture": mixture + (" (includes out-of-distribution soil)" if launch.out_of_distribution else ""),
    }


def bullets(facts: dict[str, str]) -> list[str]:
    return [f"- **{title}:** {fact}" for title, fact in facts.items() if fact]


def quoted(text: str) -> list[str]:
    return [f"> {plain(line)}".rstrip() for line in text.splitlines()]


def folded(summary: str, lines: Iterable[str]) -> list[str]:
    return [f"<details><summary>{summary}</summary>", "", *lines, "", "</details>"]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def when(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(" ")[:16]


def day(moment: datetime) -> str:
    return when(moment)[:10]

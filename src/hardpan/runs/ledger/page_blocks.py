"""The generated blocks of the ledger's pages: a pure function of the records and the conditions."""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from hardpan.config.names import PHYSICS_VERSION
from hardpan.runs.info import LIVE_STATES
from hardpan.runs.ledger.conditions import Condition, Conditions, ImpliedCondition
from hardpan.runs.ledger.records import (
    Benchmark,
    CaseScore,
    History,
    Launch,
    Note,
    Promotion,
    Record,
    Retraction,
    Sighting,
    histories,
    promotions_in_force,
)
from hardpan.viewing.markdown import code, plain, table

Blocks = dict[str, list[str]]  # lines, by the run or condition that they are about

HEAD = "(page)"
RUN_PAGES = ("running.md", "done.md")
# Records are only ever added, so every generated line stays for good, except those that start like this.
CHANGING_LINES = (
    *(f"- **{name}:**" for name in ("State", "Job", "W&B", "Caution")),
    *(f"- **Benchmark:** {start}" for start in ("`task=", "`mode=", "no longer defined")),
    *("- **Best:** [`", "- **Best:** none"),
    *("- **Exam:**", "- **Holder:**"),  # as release 1 wrote those
)
# Lines that an earlier release generated. Whoever rewords one adds it here, or it would stay on pages as typed text.
FORMER_LINES = (
    "The holder of each condition.",
    "- `python -m app mode=promote policy=RUN` changes a holder, and `policy=promoted:CONDITION` uses one.",
)

_INDEX = """\
# Experiment ledger

| Where | What |
| --- | --- |
| [running.md](running.md) | Runs that are queued or training |
| [done.md](done.md) | Runs that have ended, with their benchmarks |
| [latest.md](latest.md) | The best checkpoint for each condition |
| `records/` | One file per event. The pages are written from these |
| `promoted/` | Weights, config and results of promoted checkpoints |
| `conditions.yaml` | The team's own conditions, if it has any |

## Conventions

- Commit this folder, records and pages together. Never edit or delete a record: correct it with a note.
- `python -m app mode=status` asks Slurm what happened and rewrites the pages. Run it after a pull or a merge.
- A launch note is never changed. Findings follow it as dated audit sections.
- `python -m app mode=note runs=[RUN] text="..."` adds a finding.
- Type freely outside the `hardpan:begin` and `hardpan:end` marks. Text below a run's block moves with that run.
- Only benchmarks count as evidence. Training figures depend on the curriculum's level and on exploration noise.
- `python -m app mode=promote policy=RUN` names a best checkpoint, and `policy=promoted:CONDITION` uses it.
- Smoke runs are not recorded. Times are UTC."""


def generate_pages(records: Sequence[Record], conditions: Conditions) -> dict[str, Blocks]:
    """The blocks of each page, by file name."""
    runs = sorted(histories(records).values(), key=lambda run: (run.launch.at, run.launch.run_id), reverse=True)
    decisions = [record for record in records if isinstance(record, Promotion | Retraction)]
    names = dict.fromkeys([*conditions, *(decision.condition for decision in decisions)])
    return {
        "README.md": {HEAD: _INDEX.splitlines()},
        "running.md": {HEAD: ["# Running", "", "Runs that are queued or training, the newest first."]}
        | {run.launch.run_id: _run_block(run) for run in runs if run.live},
        "done.md": {HEAD: ["# Done", "", "Runs that have ended, the newest first."]}
        | {run.launch.run_id: _run_block(run) for run in runs if not run.live},
        "latest.md": {HEAD: ["# Best checkpoints", "", "The best checkpoint for each condition."]}
        | {f"condition:{name}": _condition_block(name, conditions.get(name), decisions) for name in names},
    }


def _run_block(run: History) -> list[str]:
    latest = run.latest
    lines = [f"## {latest.run_id}", "", f"- **State:** {_state(latest)}, since {_time(latest.since)}"]
    if failure := run.benchmark_failure:
        repeat = f"Repeat it with {code(failure.command)}"
        lines.append(f"- **Caution:** its closing benchmark failed ({plain(failure.cause)}). {repeat}")
    if latest.job:
        lines.append(f"- **Job:** {code(latest.job.job_id)} on {plain(latest.job.cluster)}")
    linked = latest.wandb and latest.wandb.url.startswith(("https://", "http://")) and latest.wandb.url
    lines.append(f"- **W&B:** {f'<{_url(linked)}>' if linked else 'none'}")
    lines += ["", f"### Launched {_time(run.launch.at)} by {plain(run.launch.author)}", "", *_launch_note(run.launch)]
    for record, title, body in _findings(run.records):
        lines += ["", f"### Audit {_time(record.at)}: {title}", "", *body]
    return lines


def _launch_note(launch: Launch) -> list[str]:
    experiment = launch.departures.get("experiment")
    purpose = launch.purpose or launch.label or (f"the experiment {experiment}" if experiment else "not given")
    commit = code(launch.commit[:12]) if launch.commit else "none (not a git checkout)"
    mixture = ", ".join(f"{plain(soil)} {100 * share:g}%" for soil, share in launch.soil_mixture.items())
    changes = [
        code(f"{key}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}")
        for key, value in launch.departures.items()
    ]
    facts = {
        "Purpose": plain(purpose),
        "Command": code(launch.command),
        "Commit": commit + (", with uncommitted changes" if launch.uncommitted_changes else ""),
        "Sweep": launch.sweep and code(launch.sweep),
        "Started from": launch.parent and code(launch.parent),
        "Outcomes": ", ".join(f"{code(name)} ({plain(kind)})" for name, kind in launch.outcomes.items()),
        "Differs from the defaults": ", ".join(changes) or "nothing",
        "Soil mixture": mixture + (" (includes out-of-distribution soil)" if launch.out_of_distribution else ""),
    }
    return [f"- **{name}:** {fact}" for name, fact in facts.items() if fact]


def _findings(records: Iterable[Record]) -> Iterator[tuple[Record, str, list[str]]]:
    state = "PENDING"
    for record in records:
        match record:
            case Sighting():
                # Waiting and starting are no findings, unless the run had ended before.
                routine = state in LIVE_STATES and record.state in ("PENDING", "RUNNING", "COMPLETING")
                if record.state != state and not routine:
                    job = f" (job {code(record.job.job_id)})" if record.job else ""
                    yield record, plain(record.state), [_state(record) + job]
                state = record.state
            case Note():
                quoted = [f"> {plain(line)}".rstrip() for line in record.text.splitlines()]
                yield record, f"note by {plain(record.author)}", quoted
            case Benchmark():
                setting = (
                    f"Suite {code(record.suite)}, contract {code(record.contract)} ({code(record.contract_hash)}), "
                    f"physics version {record.physics_version}, batch {code(record.batch)}."
                )
                yield record, f"benchmark of {code(record.checkpoint)}", [setting, "", *_score_table(record.scores)]
            case Promotion():
                reasons = [f"- {plain(reason)}" for reason in record.reasons]
                yield record, "promotion", [_decision(record), "", *reasons, "", *_score_table(record.scores)]
            case Retraction():
                yield record, "retraction", [_decision(record)]


def _condition_block(
    name: str, condition: Condition | ImpliedCondition | None, decisions: Sequence[Promotion | Retraction]
) -> list[str]:
    benchmark = condition.as_markdown() if condition else "no longer defined"
    lines = [f"## {name}", "", f"- **Benchmark:** {benchmark}"]
    if promotions := promotions_in_force(decisions, name):
        champion = promotions[-1]
        link = f"[{code(champion.checkpoint)}](promoted/{name}/{champion.folder})"
        lines.append(f"- **Best:** {link}. Use it as `policy=promoted:{name}`")
        if champion.physics_version < PHYSICS_VERSION:
            lines.append(
                f"- **Caution:** measured under an older physics version ({champion.physics_version}, "
                f"now {PHYSICS_VERSION}). Benchmark it again before you compare."
            )
        if len(promotions) > 1 and promotions[-2].checkpoint not in (champion.replaces, champion.checkpoint):
            lines.append(f"- **Caution:** never judged against {code(promotions[-2].checkpoint)}, the best before it.")
        lines += ["", *_score_table(champion.scores)]
    else:
        lines.append("- **Best:** none")
    if own := [decision for decision in decisions if decision.condition == name]:
        lines += ["", "### History", "", *(f"- {_time(decision.at)}: {_decision(decision)}" for decision in own)]
    return lines


def _decision(record: Promotion | Retraction) -> str:
    who, what = plain(record.author), f"{code(record.checkpoint)} for {code(record.condition)}"
    if isinstance(record, Retraction):
        return f"{who} retracted {what}: {plain(record.reason)}"
    return f"{who} promoted {what}" + (f", overruling the rule: {plain(record.overruled)}" if record.overruled else "")


def _score_table(scores: Iterable[CaseScore]) -> list[str]:
    rows = (
        [
            plain(score.name) + (" (out of distribution)" if score.out_of_distribution else ""),
            str(score.episodes),
            f"{score.success_rate:.1%} ({score.success_interval[0]:.1%} to {score.success_interval[1]:.1%})",
            *(
                "-" if share is None else f"{share:.1%}"
                for share in (score.negative_rate, score.dwell, score.over_limit)
            ),
        ]
        for score in scores
    )
    return table(["Case", "Episodes", "Success (95%)", "Negatives", "Dwell 5 cm", "Over-limit torque"], rows)


def _state(seen: Sighting) -> str:
    progress = "" if seen.iteration is None or seen.state == "RUNNING" else f" at iteration {seen.iteration}"
    return plain(seen.state) + progress + (f": {plain(seen.cause)}" if seen.cause else "")


def _time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(" ")[:16]


def _url(url: str) -> str:
    return "".join(f"%{ord(character):02X}" if character in "<> \r\n" else character for character in url)

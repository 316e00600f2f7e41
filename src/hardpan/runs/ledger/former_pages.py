"""The lines of pages that had a block for each run, so that what was typed inside such a block can be told from them.

Blocks now list their own lines (see page_files.py), so a later change of wording adds nothing here.
"""

from collections.abc import Iterator, Sequence

from hardpan.runs.ledger import wording
from hardpan.runs.ledger.records import (
    DWELL,
    OVER_LIMIT,
    Benchmark,
    Launch,
    Note,
    Promotion,
    Record,
    Retraction,
    Sighting,
)
from hardpan.runs.ledger.wording import when
from hardpan.viewing.markdown import code, plain

# Lines that were rewritten as a run or a condition changed.
CHANGING_LINES = (
    *(f"- **{name}:**" for name in ("State", "Job", "W&B", "Caution", "Exam", "Holder")),
    *(f"- **Benchmark:** {start}" for start in ("`task=", "`mode=", "no longer defined")),
    *("- **Best:** [`", "- **Best:** none"),
)

_FIXED = """\
Runs that are queued or training, the newest first.
Runs that have ended, the newest first.
The best checkpoint for each condition.
The holder of each condition.
### History
| Where | What |
| --- | --- |
| [running.md](running.md) | Runs that are queued or training |
| [done.md](done.md) | Runs that have ended, with their benchmarks |
| [latest.md](latest.md) | The best checkpoint for each condition |
| `records/` | One file per event. The pages are written from these |
| `promoted/` | Weights, config and results of promoted checkpoints |
| `conditions.yaml` | The team's own conditions, if it has any |
- A launch note is never changed. Findings follow it as dated audit sections.
- `python -m app mode=note runs=[RUN] text="..."` adds a finding.
- Type freely outside the `hardpan:begin` and `hardpan:end` marks. Text below a run's block moves with that run.
- `python -m app mode=promote policy=RUN` changes a holder, and `policy=promoted:CONDITION` uses one."""


def former_lines(records: Sequence[Record]) -> Iterator[str]:
    yield from _FIXED.splitlines()
    for record in records:
        audit, author = f"### Audit {when(record.at)}:", plain(record.author)
        match record:
            case Launch():
                yield from (f"## {record.run_id}", f"### Launched {when(record.at)} by {author}")
                yield from wording.bullets(wording.launch_facts(record) | {"Sweep": code(record.sweep or "")})
            case Sighting():
                job = f" (job {code(record.job.job_id)})" if record.job else ""
                yield from (f"{audit} {plain(record.state)}", wording.state(record) + job)
            case Note():
                yield from (f"{audit} note by {author}", *wording.quoted(record.text))
            case Benchmark():
                yield f"{audit} benchmark of {code(record.checkpoint)}"
                yield (
                    f"Suite {code(record.suite)}, contract {code(record.contract)} ({code(record.contract_hash)}), "
                    f"physics version {record.physics_version}, batch {code(record.batch)}."
                )
            case Promotion() | Retraction():
                yield from (f"{audit} {record.event}", wording.decision(record))
                yield from (f"- {plain(reason)}" for reason in getattr(record, "reasons", ()))
        if isinstance(record, Benchmark | Promotion):
            yield from wording.score_table(record.scores, ("negative_rate", DWELL, OVER_LIMIT))

"""The section of one sweep or lone run: question, finding, table and launch, with the dated audits folded beneath."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from hardpan.runs.info import LIVE_STATES
from hardpan.runs.ledger import wording
from hardpan.runs.ledger.findings import Finding, Subject, conclusion
from hardpan.runs.ledger.records import Benchmark, CaseScore, History, Launch, Promotion, Record, Retraction, Sighting
from hardpan.runs.ledger.variants import variant_table, words
from hardpan.runs.ledger.wording import bullets, counted, day, launch_facts, setting, when
from hardpan.viewing.markdown import code, plain

_MOST_QUESTIONS, _MOST_RUNS_NAMED = 3, 3


@dataclass(frozen=True)
class Section:
    lines: list[str]
    summary: str  # of what is folded
    entries: list[list[str]]  # what is folded: each run with its audits, and each note


def section(
    subject: Subject, runs: Sequence[History], found: Sequence[Finding], launches: Mapping[str, Launch]
) -> Section:
    """`runs` are those of the subject's that this page lists: the live or the ended ones."""
    finding, listed = conclusion(found), {run.launch.run_id for run in runs}
    lines = [f"## {plain(subject.name)}", ""]
    if subject.sweep:
        questions = list(map(plain, subject.questions))
        more = ["Its runs name more."] * (len(questions) > _MOST_QUESTIONS)
        lines += [f"**Question:** {'<br>'.join([*questions[:_MOST_QUESTIONS], *more]) or 'not given'}", ""]
    if finding:
        by = f"{plain(finding.note.author)}, {when(finding.note.at)}"
        lines += [f"**Finding** ({by}):", "", *wording.quoted(finding.note.text), ""]
    elif subject.sweep:
        lines += ["**Finding:** none yet", ""]
    notes = [
        [f"- Audit {when(one.note.at)}: note by {plain(one.note.author)}{_about(one)}"]
        + [f"  {line}" for line in wording.quoted(one.note.text)]
        for one in found
        if one is not finding and (one.of_the_whole or listed.intersection(one.run_ids))
    ]
    audits = [[f"- Audit {when(record.at)}: {text}" for record, text in _audits(run.records)] for run in runs]
    summary = counted(len(notes) + sum(map(len, audits)), "dated audit")
    if not subject.sweep:
        entries = sorted([*notes, *([line] for line in audits[0])], key=lambda entry: entry[0][:24])
        return Section([*lines, *_lone_run(runs[0])], summary, entries)
    table = variant_table(runs, launches)
    shared, own = _launch_context([run.launch for run in runs])
    lines += [*table, *[""] * bool(table), *bullets({"Runs": _census(subject, runs)} | shared)]
    entries = [
        [_run_line(run, facts), *(f"  {line}" for line in dated)]
        for run, facts, dated in zip(runs, own, audits, strict=True)
    ]
    return Section(lines, f"{counted(len(runs), 'run')} and {summary}", [*notes, *entries])


def named_runs(run_ids: Sequence[str]) -> str:
    more = len(run_ids) - _MOST_RUNS_NAMED
    return ", ".join(map(code, run_ids[:_MOST_RUNS_NAMED])) + (f" and {more:,} more" if more > 0 else "")


def _about(finding: Finding) -> str:
    return "" if finding.of_the_whole else f" on {named_runs(finding.run_ids)}"


def _lone_run(run: History) -> list[str]:
    """Its table holds the newest score of each case that its last checkpoint played under its last contract."""
    lines = []
    if played := [record for record in run.records if type(record) is Benchmark]:
        last = max(played, key=lambda one: (one.iteration, one.at))
        alike = (one for one in played if (one.iteration, one.contract_hash) == (last.iteration, last.contract_hash))
        scores = {score.name: score for one in alike for score in one.scores}
        caption = f"Iteration {last.iteration}, contract {wording.contract_name(last)}."
        lines = [*wording.score_table(list(scores.values())), "", caption, ""]
    launched = {"Launched": f"{when(run.launch.at)} by {plain(run.launch.author)}"}
    return [*lines, *bullets(launch_facts(run.launch) | launched | _present_facts(run))]


def _present_facts(run: History) -> dict[str, str]:
    seen, failure = run.latest, run.benchmark_failure
    url = seen.wandb.url if seen.wandb and seen.wandb.url.startswith(("https://", "http://")) else ""
    return {
        "State": f"{wording.state(seen)}, since {when(seen.since)}",
        "Caution": f"its closing benchmark failed ({plain(failure.cause)}). Repeat it with {code(failure.command)}"
        if failure
        else "",
        "Job": f"{code(seen.job.job_id)} on {plain(seen.job.cluster)}" if seen.job else "",
        "W&B": url and f"<{''.join(f'%{ord(one):02X}' if one in '<>' or one <= ' ' else one for one in url)}>",
    }


def _census(subject: Subject, runs: Sequence[History]) -> str:
    parts = [f"{count:,} {plain(state)}" for state, count in Counter(run.latest.state for run in runs).most_common()]
    if unscored := sum(run.benchmark_failure is not None for run in runs):
        parts.append(f"{unscored:,} without a whole closing benchmark")
    if others := len(subject.runs) - len(runs):
        parts.append(f"{others:,} more that {'ended' if runs[0].live else 'had not ended'}")
    authors = ", ".join(dict.fromkeys(plain(run.launch.author) for run in runs))
    return f"{', '.join(parts)}. Launched {_period(runs[0].launch.at, runs[-1].launch.at)} by {authors}"


def _period(first: datetime, last: datetime) -> str:
    return when(first) if day(first) == day(last) else f"{day(first)} to {day(last)}"


def _launch_context(launches: Sequence[Launch]) -> tuple[dict[str, str], list[dict[str, str]]]:
    """The facts that all launches share, and those of each that the others do not."""
    facts = [launch_facts(launch) | {"Purpose": plain(launch.purpose or "")} for launch in launches]
    commands = [
        [word for word in words(one.command) if not word.lstrip("'").startswith("purpose=")] for one in launches
    ]
    everywhere = set.intersection(*map(set, commands))
    shared = {title: fact for title, fact in facts[0].items() if all(own[title] == fact for own in facts)}
    shared["Command"] = code(" ".join(word for word in commands[0] if word in everywhere))
    shared["Command"] += ", and each run's own arguments" * any(set(command) - everywhere for command in commands)
    common = [
        code(setting(key, value))
        for key, value in launches[0].departures.items()
        if all(key in one.departures and one.departures[key] == value for one in launches)
    ]
    shared["Differs from the defaults"] = ", ".join(common) or "nothing that all runs share"
    own = []
    for command, every in zip(commands, facts, strict=True):
        arguments = " ".join(word for word in command if word not in everywhere)
        own.append({"With": arguments and code(arguments)} | {key: every[key] for key in every if key not in shared})
    return {title: shared.get(title, "") for title in facts[0] if title != "Purpose"}, own


def _run_line(run: History, own: dict[str, str]) -> str:
    facts = own | {"Launched": when(run.launch.at)} | _present_facts(run)
    return f"- {code(run.launch.run_id)} " + " ".join(f"**{title}:** {fact}" for title, fact in facts.items() if fact)


def _audits(records: Iterable[Record]) -> Iterator[tuple[Record, str]]:
    state = "PENDING"
    for record in records:
        match record:
            case Sighting():
                # Waiting and starting are routine, unless the run had ended before.
                routine = state in LIVE_STATES and record.state in ("PENDING", "RUNNING", "COMPLETING")
                if record.state != state and not routine:
                    yield record, wording.state(record) + (f" (job {code(record.job.job_id)})" if record.job else "")
                state = record.state
            case Benchmark():
                played = (
                    f"benchmark of {code(record.checkpoint)}, suite {code(record.suite)}, contract "
                    f"{wording.contract_name(record, digits=None)}, "
                    f"physics version {record.physics_version}, batch {code(record.batch)}"
                )
                yield record, "<br>".join([played, *map(_scores, record.scores)])
            case Promotion():
                yield record, "<br>".join([wording.decision(record), *map(plain, record.reasons)])
            case Retraction():
                yield record, wording.decision(record)


def _scores(score: CaseScore) -> str:
    others = (f"{wording.label(key)} {wording.figure(key, [value])}" for key, value in score.figures.items())
    next(others)  # success, which comes with its interval
    return f"{wording.case_name(score)}: Success {wording.success(score)} of {score.episodes}, {', '.join(others)}"

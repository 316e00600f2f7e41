"""The generated blocks of the ledger's pages: a pure function of the records and the conditions."""

import re
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar
from urllib.parse import quote

from hardpan.config.names import PHYSICS_VERSION
from hardpan.runs.folder import slug
from hardpan.runs.ledger import wording
from hardpan.runs.ledger.conditions import Condition, Conditions, ImpliedCondition
from hardpan.runs.ledger.findings import Finding, Subject, conclusion, findings, of_one_command, subjects
from hardpan.runs.ledger.records import Promotion, Record, Retraction, histories, promotions_in_force
from hardpan.runs.ledger.sections import Section, named_runs, section
from hardpan.runs.ledger.wording import day, folded, when
from hardpan.viewing.markdown import code, plain, table

Blocks = dict[str, list[str]]  # lines, by the sweep, run or condition that they are about
Item = TypeVar("Item")

HEAD, ARCHIVE, INDEX, LATEST = "(page)", "archive", "README.md", "latest.md"
# [lines] An archived page is about this long. The page of the newest holds up to twice as much, and so is never bare.
PAGE_LINES, _FINDINGS_A_PAGE, _LONGEST_FOLD = 450, 100, 300
_LONGEST_EXCERPT = 700  # [characters]
_OWN_PAGES = "They have pages of their own: "

_PAGES = (
    "[latest.md](latest.md) has the best checkpoint for each condition, [done.md](done.md) the sweeps and runs "
    "that have ended, and [running.md](running.md) those that have not. All are written from `records/`."
)
_CONVENTIONS = """\
## Conventions

- Commit this folder, records and pages together. Never edit or delete a record: correct it with a note.
- `python -m app mode=status` asks Slurm what happened and rewrites the pages. Run it after a pull or a merge.
- A sweep's question is the `purpose="..."` that it was launched with.
- `python -m app mode=note sweep=NAME text="..."` states its finding. With `runs=[RUN]`, the note is about one run.
- Type freely outside the `hardpan:begin` and `hardpan:end` marks. Text below a section moves with that section.
- Only benchmarks count as evidence. Training figures depend on the curriculum's level and on exploration noise.
- `python -m app mode=promote policy=RUN` names a best checkpoint, and `policy=promoted:CONDITION` uses it.
- Smoke runs are not recorded. Times are UTC."""


@dataclass
class Layout:
    pages: dict[str, Blocks] = field(default_factory=dict)  # by path in the ledger's folder
    # Owners that get a block only if someone has typed below theirs: the block that it then follows, and its one line.
    guests: dict[str, tuple[str, str]] = field(default_factory=dict)
    page_of: dict[str, str] = field(default_factory=dict)  # by the owner of a section or a guest


def generate_pages(records: Sequence[Record], conditions: Conditions, without: Collection[str] = ()) -> Layout:
    """The runs `without` are left out of the sections and the index."""
    runs = {run_id: run for run_id, run in histories(records).items() if run_id not in without}
    launches, layout = {run_id: run.launch for run_id, run in runs.items()}, Layout()
    noted = [(subject, findings(subject)) for subject in subjects(runs.values())]
    for stem, live, meaning in (("running", True, "are queued or training"), ("done", False, "have ended")):
        sections = []
        for subject, found in noted:
            if listed := [run for run in subject.runs if run.live == live]:
                owner = _owner(subject, live)
                sections.append((owner, _lines(layout, owner, subject, section(subject, listed, found, launches))))
                layout.guests |= {run.launch.run_id: (owner, f"About {code(run.launch.run_id)}:") for run in listed}
                layout.guests[_owner(subject, not live)] = (owner, f"About {code(subject.name)}:")
        newest, *older = _paged(stem, sections, lambda entry: len(entry[1]) + 5, PAGE_LINES)
        for name, held in (newest, *older):
            head = [f"# {stem.title()}", "", f"Sweeps and runs that {meaning}, the newest first."]
            head += _links(older) if name == newest[0] else ["", f"The newest are in [{newest[0]}](../{newest[0]})."]
            up = "../" * name.count("/")
            layout.pages[name] = {HEAD: head} | {owner: _rooted(lines, up) for owner, lines in held}
            layout.page_of |= {owner: name for owner, _ in held}
    layout.guests = {guest: seat for guest, seat in layout.guests.items() if guest not in layout.page_of}
    layout.page_of |= {guest: layout.page_of[host] for guest, (host, _) in layout.guests.items()}
    layout.pages |= _index(noted, layout.page_of)
    decisions = [record for record in records if isinstance(record, Promotion | Retraction)]
    layout.pages[LATEST] = _latest(conditions, decisions)
    return layout


def _owner(subject: Subject, live: bool) -> str:
    return f"{'running' if live else 'sweep'}:{quote(subject.name, safe='')}" if subject.sweep else subject.name


def _lines(layout: Layout, owner: str, subject: Subject, made: Section) -> list[str]:
    """A fold that would swamp its page goes to pages of its own, which this adds."""
    if not made.entries:
        return made.lines
    if sum(map(len, made.entries)) <= _LONGEST_FOLD:
        return [*made.lines, "", *folded(made.summary, (line for entry in made.entries for line in entry))]
    stem, links = f"{ARCHIVE}/{slug(subject.name).lower()}-{zlib.crc32(owner.encode()):08x}", []
    for number, entries in enumerate(_filled(made.entries, len, PAGE_LINES), start=1):
        lines = [
            f"# {plain(subject.name)}: runs and audits, page {number}",
            "",
            *(one for own in entries for one in own),
        ]
        layout.pages[f"{stem}-{number}.md"] = {HEAD: lines}
        links.append(f"[{number}]({stem}-{number}.md)")
    return [*made.lines, "", *folded(made.summary, [_OWN_PAGES + ", ".join(links)])]


def _rooted(lines: list[str], up: str) -> list[str]:
    return [line.replace("](", f"]({up}") if line.startswith(_OWN_PAGES) else line for line in lines]


def _filled(items: Sequence[Item], size: Callable[[Item], int], room: int) -> list[list[Item]]:
    pages: list[list[Item]] = [[]]
    used = 0
    for item in items:
        if pages[-1] and used + size(item) > room:
            pages.append([])
            used = 0
        pages[-1].append(item)
        used += size(item)
    return pages


def _paged(stem: str, items: Sequence[Item], size: Callable[[Item], int], room: int) -> list[tuple[str, list[Item]]]:
    """Pages and their items, the newest first. They fill from the oldest item on, so a new one moves no old one."""
    pages = _filled(items, size, room)
    archived = [(f"{ARCHIVE}/{stem}-{number}.md", page[::-1]) for number, page in enumerate(pages[:-2], start=1)]
    return [(f"{stem}.md", [item for page in pages[-2:] for item in page][::-1]), *reversed(archived)]


def _links(older: Sequence[tuple[str, object]]) -> list[str]:
    links = ", ".join(f"[{len(older) - place}]({name})" for place, (name, _) in enumerate(older))
    return ["", f"Older pages: {links}."] if older else []


def _index(noted: Sequence[tuple[Subject, list[Finding]]], page_of: dict[str, str]) -> dict[str, Blocks]:
    entries: list[_Entry] = []
    every = [(subject, finding, finding is conclusion(found)) for subject, found in noted for finding in found]
    for subject, finding, stands in sorted(every, key=lambda entry: entry[1].note.at):
        last = entries[-1] if entries else None
        if last and not (subject.sweep or last.subject.sweep) and of_one_command(last.finding.note, finding.note):
            last.other_runs += 1
        else:
            entries.append(_Entry(subject, finding, stands, page_of[_owner(subject, live=False)]))
    (_, newest), *older = _paged("findings", entries, lambda _: 1, _FINDINGS_A_PAGE)
    head = ["# Experiment ledger", "", _PAGES, "", "## Findings, the newest first", ""]
    head += [entry.line("") for entry in newest] or ["There are none yet."]
    head += [*_links(older), "", *_CONVENTIONS.splitlines()]
    archived = {name: {HEAD: ["# Older findings", "", *(entry.line("../") for entry in held)]} for name, held in older}
    return {INDEX: {HEAD: head}} | archived


@dataclass
class _Entry:
    """A finding in the index."""

    subject: Subject
    finding: Finding
    stands: bool  # as its subject's conclusion
    page: str
    other_runs: int = 0  # of no sweep, which got the same note

    def line(self, up: str) -> str:
        name, note = self.subject.name, self.finding.note
        anchor = quote(re.sub(r"[^\w -]", "", name.lower()).replace(" ", "-"))
        about = f" and {wording.counted(self.other_runs, 'more run')}" if self.other_runs else ""
        if not self.stands:
            about += ", an earlier note" if self.finding.of_the_whole else f", on {named_runs(self.finding.run_ids)}"
        elif self.subject.questions:
            about += f": **{_excerpt(self.subject.questions[0])}**"
        return f"- {day(note.at)} [{plain(name)}]({up}{self.page}#{anchor}){about}<br>{_excerpt(note.text)}"


def _excerpt(text: str) -> str:
    return plain(text if len(text) <= _LONGEST_EXCERPT else text[:_LONGEST_EXCERPT].rsplit(" ", 1)[0] + " …")


def _latest(conditions: Conditions, decisions: Sequence[Promotion | Retraction]) -> Blocks:
    names = dict.fromkeys([*conditions, *(decision.condition for decision in decisions)])
    in_force = {name: promotions_in_force(decisions, name) for name in names}
    header = ["Condition", "Best checkpoint", "Promoted", "Case", "Success (95%)", "Negatives", "Headline"]
    head = ["# Best checkpoints", "", *table(header, (_best(name, own) for name, own in in_force.items())), ""]
    head.append("A row gives the first case of its condition. Use a checkpoint as `policy=promoted:CONDITION`.")
    return {HEAD: head} | {
        f"condition:{name}": _condition_block(name, conditions.get(name), in_force[name], decisions) for name in names
    }


def _best(name: str, promotions: Sequence[Promotion]) -> list[str]:
    condition = f"[{plain(name)}](#{name.lower()})"
    if not promotions:
        return [condition, "none", *"-----"]
    champion = promotions[-1]
    if not champion.scores:
        return [condition, _link(champion), day(champion.at), *"----"]
    score, cases = champion.scores[0], len(champion.scores)
    headline = score.headline if score.headline in score.figures.keys() - {"success_rate"} else None
    return [
        condition,
        _link(champion) + (" (see its caution)" if any(_cautions(promotions)) else ""),
        day(champion.at),
        wording.case_name(score) + (f" (1 of {cases})" if cases > 1 else ""),
        wording.success(score),
        f"{score.negative_rate:.1%}",
        f"{wording.label(headline)} {wording.figure(headline, [score.figures[headline]])}" if headline else "-",
    ]


def _link(champion: Promotion) -> str:
    return f"[{code(champion.checkpoint)}](promoted/{champion.condition}/{champion.folder})"


def _cautions(promotions: Sequence[Promotion]) -> Iterator[str]:
    champion = promotions[-1]
    if champion.physics_version < PHYSICS_VERSION:
        yield (
            f"measured under an older physics version ({champion.physics_version}, now {PHYSICS_VERSION}). "
            "Benchmark it again before you compare."
        )
    if len(promotions) > 1 and promotions[-2].checkpoint not in (champion.replaces, champion.checkpoint):
        yield f"never judged against {code(promotions[-2].checkpoint)}, the best before it."


def _condition_block(
    name: str,
    condition: Condition | ImpliedCondition | None,
    promotions: Sequence[Promotion],
    decisions: Sequence[Promotion | Retraction],
) -> list[str]:
    lines = [f"## {name}", "", f"- **Benchmark:** {condition.as_markdown() if condition else 'no longer defined'}"]
    if promotions:
        lines.append(f"- **Best:** {_link(promotions[-1])}. Use it as `policy=promoted:{name}`")
        lines += [*(f"- **Caution:** {caution}" for caution in _cautions(promotions)), ""]
        lines += wording.score_table(promotions[-1].scores)
    if history := [f"- {when(one.at)}: {wording.decision(one)}" for one in decisions if one.condition == name]:
        lines += ["", *folded("History", history)]
    return lines

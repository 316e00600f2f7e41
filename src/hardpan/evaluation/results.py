"""The result of one policy on one case under one contract. It is plain JSON, where null means not measured.

format, kind, created   the format's number, `result`, and when the file was written
policy                  name, reference, run_id, iteration, samples, sha256, soil_mixture,
                        trained_out_of_distribution, policy_dt, compensation
contract, case          name, hash and every field that the hash covers (contracts.py); the case's headline
out_of_distribution, suite, smoke, device
set_aside               the values in which training's task and machine differed from those tested
rubric                  its description and stages
config, training        the env's config, for replays; the checkpoint's seed, recipe and parent, for comparisons
summary                 episodes, counts, each metric, intervals, success_interval, negative_interval,
                        negative_masks, joints, categories, cohesion_bands
robustness              where it was measured, by factor: episodes, trained (a range in SI units, or null) and points
episodes                a record of each, by index and then env. metrics/measures.py defines its fields
"""

import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hardpan.config.names import SCOOP_OUTCOMES, OutcomeKind, usual_kind
from hardpan.errors import HardpanError, nearest_choice
from hardpan.output import warn
from hardpan.storage.atomic import write_bytes
from hardpan.storage.documents import Format, FormatError, read_json

RESULT = Format(kind="result", version=1, max_megabytes=512)
RESULT_PREFIX = "benchmark_results_"
ARCHIVE_FOLDER = "fee_benchmarks"

# Results are plain JSON in memory too, so a script reads `hardpan.evaluate`'s value and a stored file alike.
Result = dict[str, Any]
Episode = dict[str, Any]

# These describe a contract or a case and are no part of its hash.
UNHASHED = frozenset({"name", "hash", "headline"})

_EPISODES_START = b',\n"episodes": [\n'
_CHECKSUM = "episodes_crc32"


class _Shape(BaseModel):
    """The fields that readers rely on. Files hold many more."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)


class _Named(_Shape):
    name: str


class _Hashed(_Named):
    hash: str


class _Contract(_Hashed):
    task: str
    seed: int
    level: float
    physics_version: int
    gates: dict[str, Any]


class _Case(_Hashed):
    headline: str
    terrain: dict[str, Any]


class _Summary(_Shape):
    episodes: int
    counts: dict[str, int]
    success_rate: float
    success_interval: list[float]
    negative_rate: float
    intervals: dict[str, Any]


_Pair = Annotated[list[float], Field(min_length=2, max_length=2)]


class _Point(_Shape):
    value: float = Field(gt=0)
    success_rate: float
    success_interval: _Pair
    negative_rate: float


class _Curve(_Shape):
    episodes: int
    trained: _Pair | None
    points: list[_Point] = Field(min_length=1)


class _Header(_Shape):
    policy: _Named
    contract: _Contract
    case: _Case
    out_of_distribution: bool
    summary: _Summary
    robustness: dict[str, _Curve] = Field(default_factory=dict)


class _Episode(_Shape):
    env: int
    index: int
    outcome: str
    steps: int
    soil: dict[str, float]
    partial_state: bool
    in_soil_step_count: int
    score: float


class _Whole(_Header):
    episodes: list[_Episode]


def kind_of(episode: Episode) -> OutcomeKind:
    kind: OutcomeKind = episode.get("outcome_kind") or usual_kind(episode["outcome"])
    return kind


def scoops(episode: Episode) -> bool:
    """Whether its task is a scoop. Release 1 knew no other."""
    return bool(episode.get("scoop", True))


def declared_kinds(terminations: Iterable[Any]) -> dict[str, OutcomeKind]:
    """Of a task's stored `terminations`. Those that are only a name have their usual kind."""
    return {end["name"]: end["kind"] for end in terminations if isinstance(end, dict)}


def outcome_kinds(result: Result) -> dict[str, OutcomeKind]:
    """Of every outcome that a result or its header counts."""
    declared = declared_kinds(result["contract"].get("terminations", ()))
    return {name: declared.get(name, usual_kind(name)) for name in result["summary"]["counts"]}


def is_scoop(result: Result) -> bool:
    """Whether the figures and diagnoses about buckets apply to a result or its header."""
    return any(name in SCOOP_OUTCOMES for name in result["summary"]["counts"])


def write_result(path: Path, result: Result) -> None:
    """Write strict JSON with the episodes last, one to a line, so that `read_header` can skip them.

    Only the file is dated, so two runs of one benchmark are equal in memory.
    """
    lines = ",\n".join(_compact(episode) for episode in result["episodes"])
    body = f"{lines}\n]}}\n".encode()
    header = {key: value for key, value in RESULT.stamp(result).items() if key != "episodes"}
    header.setdefault("created", datetime.now(UTC).isoformat(timespec="milliseconds"))
    header[_CHECKSUM] = zlib.crc32(body)
    fields = ",\n".join(f"{_compact(key)}: {_compact(value)}" for key, value in header.items())
    write_bytes(path, b"{\n" + fields.encode() + _EPISODES_START + body)


def read_result(path: Path) -> Result:
    result = _checked(read_json(path, RESULT), _Whole, path)
    if not result["episodes"]:
        raise RESULT.damaged(path, "it has no episodes")
    return result


def read_header(path: Path) -> Result:
    """All but the episodes, which are checked against their checksum instead of being parsed."""
    RESULT.check_file(path)
    try:
        head, _, body = path.read_bytes().partition(_EPISODES_START)
        header = json.loads(head + b"}")
        intact = header[_CHECKSUM] == zlib.crc32(body)
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        intact = False
    if intact:
        return _checked(RESULT.accept(header, path), _Header, path)
    # A file that another tool has reformatted is still a result, and a damaged one gets its message here.
    return {key: value for key, value in read_result(path).items() if key != "episodes"}


def find_results(path: Path) -> list[Path]:
    """The result files in and below a folder, or the one file that `path` names."""
    if path.is_file():
        return [path]
    return sorted(path.rglob(f"{RESULT_PREFIX}*.json"))


def require_results(path: Path) -> list[Path]:
    """Like `find_results`, for a path that a user gave."""
    if found := find_results(path):
        return found
    problem = f"holds no {RESULT_PREFIX}*.json" if path.is_dir() else "does not exist"
    raise FormatError(f"results: {path} {problem}. Give a result file, or the folder of a batch.")


def read_results(path: Path) -> tuple[list[Result], list[FormatError]]:
    """The results at a path that a user gave, oldest first, and the errors of the files that had to be skipped."""
    results, skipped = [], []
    for file in require_results(path):
        try:
            results.append(read_result(file))
        except FormatError as error:
            skipped.append(error)
    if not results:
        raise skipped[0]
    return sorted(results, key=lambda result: str(result.get("created"))), skipped


def _compact(value: Any) -> str:
    return json.dumps(value, allow_nan=False, separators=(",", ":"))


def _checked(document: Result, shape: type[_Shape], path: Path) -> Result:
    try:
        shape.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise RESULT.damaged(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    document.pop(_CHECKSUM, None)
    return document


def policy_identity(policy: Mapping[str, Any]) -> tuple[Any, ...]:
    """From the `policy` part of a result. A checkpoint goes by its bytes, as its path may change."""
    source = policy.get("sha256") or policy.get("reference")
    return policy.get("name"), source, policy.get("policy_dt"), policy.get("compensation")


def case_key(result: Result) -> tuple[str, str, bool]:
    """Results are ranked together if they played the same ground and are judged alike, whatever it was called."""
    return result["case"]["hash"], result["case"]["headline"], result["out_of_distribution"]


def group_by_policy(results: Iterable[Result]) -> list[list[Result]]:
    """In the order in which each policy first appears under each contract."""
    groups: dict[tuple[Any, ...], list[Result]] = {}
    for result in results:
        groups.setdefault((policy_identity(result["policy"]), result["contract"]["hash"]), []).append(result)
    return list(groups.values())


def chosen_results(path: Path, cases: Sequence[str] | None) -> list[Result]:
    """The results in a file or a batch that `cases=[...]` picks. A damaged file gets a warning."""
    results, skipped = read_results(path)
    for problem in skipped:
        warn(f"{problem} It is skipped.")
    held = {result["case"]["name"] for result in results}
    for name in cases or ():
        if name not in held:
            raise HardpanError(f"cases: {path} holds no case '{name}'. {nearest_choice(name, held)}")
    return [result for result in results if cases is None or result["case"]["name"] in cases]

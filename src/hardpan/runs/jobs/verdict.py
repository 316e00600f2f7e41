"""What a scheduler says has become of a job."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    state: str
    detail: str | None = None  # such as the exit code or signal
    final: bool = False

"""`mode=validate`: every test on every soil model."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hardpan.config import Config
from hardpan.errors import HardpanError, ModeFailed
from hardpan.output import LOG, say, warn
from hardpan.runs.folder import dated_name
from hardpan.studies.validate.measurements import MOST_TESTS, BinTest, read_tests, shipped_tests
from hardpan.studies.validate.options import ValidateOptions

if TYPE_CHECKING:
    from hardpan.studies.validate.comparison import Comparison

_PARTICLES = "particles"


@dataclass
class _Findings:
    comparisons: list["Comparison"] = field(default_factory=list)
    refused: dict[tuple[str, str], list[str]] = field(default_factory=dict)  # the tests, by model and cause
    warnings: list[str] = field(default_factory=list)

    def run(self, test: BinTest, model: str) -> None:
        from hardpan.studies.validate.comparison import compare

        def keep_warning(record: logging.LogRecord) -> bool:
            """Such as of solves that did not converge, which the report must not pass over."""
            if record.levelno >= logging.WARNING:
                self.warnings.append(f"{model} in {test.name}: {record.getMessage()}")
            return True

        LOG.addFilter(keep_warning)
        try:
            for one in compare(test, model):
                self.comparisons.append(one)
                if one.quantity == "vertical" and (one.ratios < 0).all():
                    warn("The vertical force has the other sign throughout. One that pulls the blade in is positive.")
        except HardpanError as error:
            self.refused.setdefault((model, str(error)), []).append(test.name)
        finally:
            LOG.removeFilter(keep_warning)


def run_validate(cfg: Config, options: ValidateOptions) -> dict[str, Any]:
    tests = _own_tests(options.measurements) if options.measurements else shipped_tests()

    # These load the simulator, for which the refusal of a file does not wait.
    from hardpan.studies.validate.comparison import force_law_tests
    from hardpan.studies.validate.report import error_table, write_report

    with_particles, found = _PARTICLES in options.models, _Findings()
    tests += force_law_tests() if with_particles and not options.measurements else []
    for test, model in product(tests, options.models):
        if model != _PARTICLES:
            found.run(test, model)
        elif test.tool == "blade":
            say(f"Drawing the blade of '{test.name}' through particles, which can take minutes.", "dim")
            found.run(test, model)

    failures = [f"{model} in {', '.join(names)}: {cause}" for (model, cause), names in found.refused.items()]
    plates = ", ".join(test.name for test in tests if with_particles and test.tool == "plate")
    unfit = [f"particles in {plates}: their soil is a plane slice, which takes no round plate."] if plates else []
    if not found.comparisons:
        raise HardpanError("\n".join(["No test could be run.", *failures, *unfit]))
    names = [one.name for one in found.comparisons]
    comparisons = sorted(found.comparisons, key=lambda one: names.index(one.name))
    folder = cfg.output_root.absolute() / "validate" / dated_name("soil")
    report, plot = write_report(comparisons, {"Left out": failures + unfit, "Warnings": found.warnings}, folder)
    say(error_table(comparisons))
    for line in unfit:
        say(f"Left out: {line}", "dim")
    say(f"\nReport: {report}")
    if not with_particles and not options.measurements:
        command = cfg.next_command("mode=validate", f"models=[{','.join([*options.models, _PARTICLES])}]")
        say(f"To add particles, which take minutes and need the extra 'particles': {command}", "dim")
    document = {
        "tests": [one.document() for one in comparisons],
        "left_out": failures + unfit,
        "warnings": found.warnings,
        "report": report,
        "plot": plot,
    }
    if failures:
        raise ModeFailed("\n".join(["The report lacks these tests.", *failures]), document)
    return document


def _own_tests(paths: Sequence[Path]) -> list[BinTest]:
    tests = [test for path in dict.fromkeys(paths) for test in read_tests(path)]
    if len(tests) > MOST_TESTS:
        raise HardpanError(f"measurements: these files hold {len(tests)} set-ups, and a report at most {MOST_TESTS}.")
    # Files in different folders may share a name.
    named = Counter(test.name for test in tests)
    return [
        replace(test, name=f"{test.name} ({n})") if named[test.name] > 1 else test for n, test in enumerate(tests, 1)
    ]

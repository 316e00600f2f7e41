"""`mode=validate`: every test on every soil model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hardpan.config import Config
from hardpan.errors import HardpanError, ModeFailed
from hardpan.output import say, warn
from hardpan.runs.folder import dated_name
from hardpan.studies.validate.measurements import MOST_TESTS, BinTest, read_tests, shipped_tests
from hardpan.studies.validate.options import ValidateOptions

if TYPE_CHECKING:
    from hardpan.studies.validate.comparison import Comparison

_PARTICLES = "particles"


def run_validate(cfg: Config, options: ValidateOptions) -> dict[str, Any]:
    tests = _own_tests(options.measurements) if options.measurements else shipped_tests()

    # These load the simulator, for which the refusal of a file does not wait.
    from hardpan.studies.validate.comparison import compare, force_law_tests
    from hardpan.studies.validate.report import error_table, write_report

    with_particles = _PARTICLES in options.models
    tests += force_law_tests() if with_particles and not options.measurements else []
    comparisons: list[Comparison] = []
    refused: dict[tuple[str, str], list[str]] = {}  # the tests, by model and cause
    for test in tests:
        found = []
        for model in options.models:
            if model == _PARTICLES and test.tool == "plate":
                continue
            if model == _PARTICLES:
                say(f"{test.name} in particles", "dim")
            try:
                found += compare(test, model)
            except HardpanError as error:
                refused.setdefault((model, str(error)), []).append(test.name)
        comparisons += sorted(found, key=lambda one: one.name)

    failures = [f"{model} in {', '.join(names)}: {cause}" for (model, cause), names in refused.items()]
    plates = ", ".join(test.name for test in tests if test.tool == "plate")
    left_out = failures + [f"particles in {plates}: their soil is a slice, which a round plate does not fit."] * bool(
        with_particles and plates
    )
    if not comparisons:
        raise HardpanError("\n".join(["No test could be run.", *left_out]))
    report, plot = write_report(comparisons, left_out, cfg.output_root.absolute() / "validate" / dated_name("soil"))
    say(error_table(comparisons))
    for one in comparisons:
        if one.quantity == "vertical" and (one.ratios < 0).all():
            warn(f"{one.name}: {one.model} has the other sign throughout. A force that pulls the blade in is positive.")
    for line in left_out[len(failures) :]:
        say(f"Left out: {line}", "dim")
    say(f"\nReport: {report}")
    if not with_particles and not options.measurements:
        command = cfg.next_command("mode=validate", f"models=[{','.join([*options.models, _PARTICLES])}]")
        say(f"To add particles, which take minutes and need the extra 'particles': {command}", "dim")
    document = {"tests": [one.document() for one in comparisons], "left_out": left_out, "report": report, "plot": plot}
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

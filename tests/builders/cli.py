"""Runs command lines in this process, with every output under one folder."""

import contextlib
import io
import json
from dataclasses import dataclass
from pathlib import Path

from hardpan.cli.main import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Cli:
    def __init__(self, folder: Path):
        self.output_root = folder / "outputs"
        self.ledger_dir = folder / "ledger"

    def __call__(self, *arguments) -> Outcome:
        out, err = io.StringIO(), io.StringIO()
        folders = [f"output_root={self.output_root}", f"ledger_dir={self.ledger_dir}"]
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            code = main([*folders, *map(str, arguments)])
        return Outcome(code, out.getvalue(), err.getvalue())

    def json(self, *arguments):
        """The document of a command that must succeed."""
        outcome = self(*arguments, "json=true")
        assert outcome.code == 0, outcome.err
        return outcome.json

    def refusal(self, *arguments) -> str:
        """The message of a command that must fail."""
        outcome = self(*arguments)
        assert outcome.code != 0, outcome.out
        return outcome.err

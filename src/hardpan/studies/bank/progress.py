"""What an unfinished collection has played so far, kept so that the same request goes on from there."""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from hardpan.formats.archives import Arrays, read_archive, write_archive
from hardpan.formats.atomic import remove_unfinished
from hardpan.formats.documents import Format, FormatError
from hardpan.runs.locks import locked

BANK_WAVE = Format(kind="bank_wave", version=1, max_megabytes=4096)


class Progress:
    """A file for each wave, which is one episode in every env. `request` is a hash of all that shapes the waves."""

    def __init__(self, output_root: Path, request: str, tell: Callable[[str], None]) -> None:
        self._folder, self._tell = output_root / "cache" / "bank_waves" / request, tell

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        with locked(self._folder / ".lock", wait=0, refusal="Another process is collecting this very bank."):
            remove_unfinished(self._folder, "")
            for other in sorted({path.parent for path in self._folder.parent.glob("*/wave_*.npz")} - {self._folder}):
                self._tell(f"Not used, since it is of another policy or config: the unfinished collection in {other}")
            yield

    def wave(self, number: int, total: int, play: Callable[[int], Arrays]) -> Arrays:
        """The saved wave. One that is missing or damaged is played and saved."""
        path, title = self._folder / f"wave_{number}.npz", f"[{number + 1}/{total}]"
        try:
            columns = read_archive(path, BANK_WAVE)[1]
            self._tell(f"{title} resumed from {path}")
        except FormatError:
            columns = play(number)
            write_archive(path, BANK_WAVE, {}, columns)
            self._tell(f"{title} played")
        return columns

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

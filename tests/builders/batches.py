"""Batches of written-down results, and a reader for the pages made from them."""

from html.parser import HTMLParser

from hardpan.evaluation.batch import Batch
from tests.builders.episodes import SOIL, episode, result
from tests.builders.posed_dig import POKE


def add_result(
    folder, name, successes, *overrides, case="default", cohesions=(20e3,), error=0.01, dwell=1.0, **changes
):
    """Ten episodes, of which `successes` succeed, each `error` [m] off the target. Returns the file."""
    episodes = [
        episode(
            "desired_full" if number < successes else "bucket_velocity",
            soil=SOIL | {"cohesion": cohesions[number % len(cohesions)]},
            in_soil_abs_error_mean_m=error,
            in_soil_dwell_5cm=dwell,
        )
        for number in range(10)
    ]
    return Batch(folder).add(result(episodes, name, *overrides, case=case) | changes)


def add_poke(folder, name, successes, *overrides):
    """Ten episodes of a task that is no scoop, in soils of two hardnesses."""
    own = {"scoop": False, "m3_per_hour": None, "delivered_m3": None}
    poked, broke = episode("poked", outcome_kind="success", **own), episode("bucket_velocity", **own)
    episodes = [
        (poked if number < successes else broke) | {"soil": SOIL | {"cohesion": (20e3, 90e3)[number % 2]}}
        for number in range(10)
    ]
    return Batch(folder).add(result(episodes, name, *POKE, *overrides))


class Tables(HTMLParser):
    """The text of a page's tables: `panels[id]` holds each table, as rows of cells, without their links."""

    def __init__(self, page):
        super().__init__()
        self.panels, self._cell, self._row, self._in_link = {}, None, None, False
        self.feed(page.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self._in_link = tag == "a"
        if tag == "section":
            self._tables = self.panels[attributes["id"]] = []
        elif tag == "table":
            self._tables.append([])
        elif tag == "tr":
            self._row = [] if "data-policy" in attributes else None
        elif tag in ("td", "th") and self._row is not None:
            self._cell = []

    def handle_data(self, data):
        if self._cell is not None and not self._in_link:
            self._cell.append(data)

    def handle_endtag(self, tag):
        self._in_link = False
        if tag in ("td", "th") and self._cell is not None:
            self._row.append(" ".join("".join(self._cell).split()))
            self._cell = None
        elif tag == "tr" and self._row:
            self._tables[-1].append(self._row)

    def ranks(self, panel):
        return [[(row[0], row[1]) for row in table] for table in self.panels[panel]]

"""Batches of written-down results, and a reader for the pages made from them."""

from html.parser import HTMLParser

from hardpan.evaluation.batch import Batch
from tests.builders.episodes import SOIL, episode, result


def add_result(folder, name, successes, *overrides, case="default", cohesions=(20e3,), error=0.01, **changes):
    """Ten episodes, of which `successes` succeed, each `error` [m] off the target. Returns the file."""
    episodes = [
        episode(
            "desired_full" if number < successes else "bucket_velocity",
            soil=SOIL | {"cohesion": cohesions[number % len(cohesions)]},
            in_soil_abs_error_mean_m=error,
        )
        for number in range(10)
    ]
    return Batch(folder).add(result(episodes, name, *overrides, case=case) | changes)


class Tables(HTMLParser):
    """The text of a page's tables: `panels[id]` holds each table, as rows of cells, for the rows about a policy."""

    def __init__(self, page):
        super().__init__()
        self.panels, self.tags, self._cell, self._row = {}, [], None, None
        self.feed(page.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self.tags.append(tag)
        if tag == "section":
            self._tables = self.panels[attributes["id"]] = []
        elif tag == "table":
            self._tables.append([])
        elif tag == "tr":
            self._row = [] if "data-policy" in attributes else None
        elif tag in ("td", "th") and self._row is not None:
            self._cell = []

    def handle_data(self, data):
        if self._cell is not None:
            self._cell.append(data)

    def handle_endtag(self, tag):
        if tag in ("td", "th") and self._cell is not None:
            self._row.append(" ".join("".join(self._cell).split()))
            self._cell = None
        elif tag == "tr" and self._row:
            self._tables[-1].append(self._row)

    def ranks(self, panel):
        return [[(row[0], row[1]) for row in table] for table in self.panels[panel]]

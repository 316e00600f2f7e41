"""Saving a matplotlib figure. Importing this does not load matplotlib."""

from pathlib import Path
from typing import TYPE_CHECKING

from hardpan.storage.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def save_figure(figure: "Figure", path: Path) -> None:
    """As a PNG, whole or not at all."""
    with replacing(path) as temporary:
        figure.savefig(temporary, format="png", dpi="figure")

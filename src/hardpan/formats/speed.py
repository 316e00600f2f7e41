"""The record of a `mode=speed` run. A figure in it is {median, low, high, values}, with one value for each round."""

from hardpan.formats.documents import Format

SPEED = Format(kind="speed", version=1)

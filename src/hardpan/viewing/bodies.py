"""What carries the arm: legs and wheels, or tracks, under a cabin. It is styling, and touches no physics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hardpan.config.bucket import bezier
from hardpan.config.schema.machine import MachineConfig, Tracks
from hardpan.viewing import palette
from hardpan.viewing.shapes import Points, capsule, circle, points, rectangle

Spans = tuple[tuple[float, float], ...]
Shape = tuple[Points, str, Spans]


@dataclass(frozen=True)
class Part:
    mount: str
    outline: Points
    colour: str
    spans: Spans
    """[m] to the left of the arm's plane, from and to, for each copy of the part."""


def centred(width: float) -> Spans:
    return ((-width / 2, width / 2),)


def paired(inner: float, outer: float) -> Spans:
    return ((inner, outer), (-outer, -inner))


def scaled(mount: str, shapes: Sequence[Shape], size: float, length: float = 0, width: float = 0) -> list[Part]:
    """`length` and `width` are the factors along the mount and across the arm's plane, where they are not `size`."""
    length, width = length or size, width or size
    return [
        Part(mount, length * at.real + 1j * size * at.imag, colour, tuple((width * a, width * b) for a, b in spans))
        for at, colour, spans in shapes
    ]


def body_of(machine: MachineConfig, ground_at: Callable[[float], float]) -> tuple[list[Part], float]:
    """Its parts, and how far [m] behind the turn axis a picture must begin to show them."""
    pivot, tracks = complex(*machine.boom_pivot), machine.base.tracks
    size = pivot.imag / 1.9  # the outlines are drawn for a boom's pivot this high
    if tracks is None:
        return [*_legs(size, ground_at), *_walkers_cabin(size, pivot)], 2.75 * size
    return [*_tracks(size, tracks), *_house(size, tracks, pivot)], 0.88 * tracks.length


def _tracks(size: float, tracks: Tracks) -> list[Part]:
    """The idler and the sprocket stand over the ends of the footprint that the machine tips over."""
    end, side, radius = tracks.length / 2 / size, tracks.width / 2 / size, 0.45
    rear, front, inner = complex(-end, radius), complex(end, radius), 0.6 * side
    belt = capsule(rear, front, radius - 0.03, radius - 0.03)
    # The grousers are evenly spaced round the belt, each square to it.
    loop = np.append(belt, belt[0])
    along = np.cumsum([0, *np.abs(np.diff(loop))])
    places = np.linspace(0, along[-1], round(along[-1] / 0.22), endpoint=False)
    at, ahead = (np.interp(places + step, along, loop) for step in (0, 0.01))
    grouser = rectangle(-0.035 - 0.035j, 0.035 + 0.02j)
    beam = (end - 0.75) * points(-1, 1, 1, 0.9, -0.9, -1) + 1j * points(0.27, 0.27, 0.5, 0.62, 0.62, 0.5)
    rollers = [*(np.linspace(0.7 - end, end - 0.7, 7) + 0.22j), *(end * points(-0.33, 0.33) + 0.69j)]
    shapes: list[Shape] = [
        (rectangle(-0.42 * end + 0.4j, 0.42 * end + 0.85j), palette.STEEL, centred(2 * inner)),
        (rectangle(-0.38 * end + 0.85j, 0.38 * end + 1.1j), palette.STEEL, centred(0.95 * side)),
        (belt, palette.RUBBER, paired(inner, side - 0.03)),
        *((one + grouser * (next_ - one) / abs(next_ - one), palette.STEEL, paired(inner, side - 0.02))
          for one, next_ in zip(at, ahead, strict=True)),
        *((circle(roller, 0.09, 16), palette.STEEL_LIGHT, paired(side - 0.1, side - 0.02)) for roller in rollers),
        (beam, palette.PAINT_SHADE, paired(side - 0.1, side)),
    ]  # fmt: skip
    for hub, rim in ((rear, np.where(np.arange(72) % 4 < 2, 1, 0.88)), (front, 1)):
        shapes += [
            (hub + rim * circle(0, 0.33, 72), palette.STEEL_LIGHT, paired(side - 0.1, side - 0.015)),
            (circle(hub, 0.15), palette.STEEL, paired(side - 0.1, side)),
        ]
    return scaled("chassis", shapes, size)


def _house(size: float, tracks: Tracks, boom_pivot: complex) -> list[Part]:
    """Drawn for tracks of 3.65 by 3 m. The cab stands to the left of the boom."""
    length, width = tracks.length / 3.65, tracks.width / 3
    pivot = complex(boom_pivot.real / length, 1.9)
    weight = np.concatenate(
        [points(-2.6 + 1.1j, -2.05 + 1.1j, -2.05 + 2.2j), bezier(-2.5 + 2.2j, -2.88 + 2.15j, -2.8 + 1.3j)]
    )
    hood = points(-2.05 + 1.3j, -0.4 + 1.3j, -0.4 + 2.15j, -0.7 + 2.33j, -1.9 + 2.33j, -2.05 + 2.2j)
    vents = [rectangle(-1.8 + height * 1j, -1.05 + (height + 0.04) * 1j) for height in (1.7, 1.82, 1.94, 2.06)]
    bracket = pivot + points(-0.6 - 0.65j, 0.75 - 0.72j, 0.75 - 0.5j, 0.17 + 0.14j, -0.17 + 0.17j)
    house = [
        (rectangle(-1.55 + 2.3j, -1.43 + 2.7j), palette.STEEL, ((-0.75, -0.63),)),
        (hood, palette.PAINT, centred(2.7)),
        *((vent, palette.STEEL, centred(2.72)) for vent in vents),
        (points(-0.4 + 1.3j, 1.15 + 1.3j, 1.15 + 1.55j, 0.7 + 1.9j, -0.4 + 1.9j), palette.PAINT, ((-1.35, -0.45),)),
        (weight, palette.STEEL, centred(2.74)),
    ]
    cab = np.concatenate([points(-0.36 + 3j, -0.4 + 1.3j, 1.4 + 1.3j), bezier(1.48 + 1.7j, 1.4 + 2.7j, 1.0 + 3j)])
    screen = np.concatenate([points(0.4 + 2.87j, 0.4 + 1.65j), bezier(1.35 + 1.65j, 1.3 + 2.6j, 0.95 + 2.87j)])
    shapes = [
        (cab, palette.STEEL, ((0.43, 1.35),)),
        (screen, palette.GLASS, ((0.42, 1.36),)),
        (points(0.27 + 2.87j, -0.24 + 2.87j, -0.26 + 2.1j, 0.27 + 1.95j), palette.GLASS, ((0.42, 1.36),)),
        (capsule(-0.36 + 3.02j, 1.05 + 3.02j, 0.05, 0.04), palette.STEEL_LIGHT, ((0.4, 1.38),)),
    ]
    taller = size**-0.3  # a driver does not shrink with the machine
    house += [(at.real + 1j * (1.3 + taller * (at.imag - 1.3)), colour, spans) for at, colour, spans in shapes]
    house += [
        (rectangle(-2.05 + 1.1j, 1.42 + 1.32j), palette.STEEL_LIGHT, centred(2.76)),
        (bracket, palette.PAINT_SHADE, paired(0.3, 0.37)),
    ]
    return scaled("cabin", house, size, length, width)


def _legs(size: float, ground_at: Callable[[float], float]) -> list[Part]:
    # The front legs reach up or down to the ground, as a walking excavator's do.
    wheel, foot = (complex(out, ground_at(out * size) / size) for out in (1.35, 2.1))
    rear, front = -1.85 + 0.56j, wheel + 0.48j
    frame = points(-0.7 + 0.6j, 0.7 + 0.6j, 0.9 + 0.8j, 0.8 + 1.08j, -0.8 + 1.08j, -0.9 + 0.8j)
    claw = foot + points(-0.2, 0.22, 0.18 + 0.1j, 0.05 + 0.24j, -0.05 + 0.24j, -0.16 + 0.1j)
    shapes = [
        (rectangle(-0.5 + 1j, 0.5 + 1.25j), palette.RUBBER, centred(1.0)),
        (frame, palette.STEEL, centred(1.7)),
        (capsule(-0.6 + 0.86j, rear, 0.17, 0.13), palette.PAINT_SHADE, paired(0.85, 1.07)),
        (capsule(front + 0.2j, foot + 0.2j, 0.09, 0.08), palette.STEEL_LIGHT, paired(0.88, 1.04)),
        (claw, palette.STEEL, paired(0.76, 1.16)),
        (capsule(0.6 + 0.88j, front + 0.16j, 0.16, 0.14), palette.PAINT_SHADE, paired(0.85, 1.07)),
        *((circle(pin, 0.055), palette.CHROME, paired(0.85, 1.09)) for pin in (-0.6 + 0.86j, 0.6 + 0.88j)),
    ]  # fmt: skip
    for hub, radius in ((rear, 0.56), (front, 0.48)):
        tread = np.where(np.arange(96) % 4 < 2, 1, 0.955)
        shapes += [
            (hub + tread * circle(0, radius, 96), palette.RUBBER, paired(1.09, 1.55)),
            (circle(hub, 0.52 * radius), palette.PAINT, paired(1.08, 1.57)),
            (circle(hub, 0.2 * radius), palette.STEEL, paired(1.07, 1.6)),
        ]
    return scaled("chassis", shapes, size)


def _walkers_cabin(size: float, boom_pivot: complex) -> list[Part]:
    pivot = boom_pivot / size
    hood = np.concatenate(
        [points(-1.5 + 1.3j, -0.5 + 1.3j, -0.5 + 2.15j), bezier(-1.2 + 2.12j, -1.75 + 2.05j, -1.7 + 1.5j)]
    )
    cab = np.concatenate(
        [points(-0.6 + 2.85j, -0.66 + 1.3j, 0.85 + 1.3j), bezier(0.92 + 1.6j, 0.85 + 2.5j, 0.4 + 2.85j)]
    )
    screen = np.concatenate([points(-0.02 + 2.72j, -0.02 + 1.62j), bezier(0.8 + 1.62j, 0.74 + 2.42j, 0.36 + 2.72j)])
    bracket = points(
        pivot - 0.55 - 0.6j, pivot + 0.52 - 0.68j, pivot + 0.52 - 0.48j, pivot + 0.15 + 0.1j, pivot - 0.13 + 0.13j
    )
    vents = [rectangle(-1.35 + height * 1j, -0.85 + (height + 0.035) * 1j) for height in (1.62, 1.72, 1.82, 1.92)]
    return scaled("cabin", [
        (rectangle(-1.1 + 2.1j, -1.0 + 2.42j), palette.STEEL, ((-0.6, -0.5),)),
        (hood, palette.PAINT, centred(2.2)),
        *((vent, palette.STEEL, centred(2.22)) for vent in vents),
        (cab, palette.STEEL, ((0.26, 1.12),)),
        (screen, palette.GLASS, ((0.25, 1.13),)),
        (points(-0.14 + 2.72j, -0.49 + 2.72j, -0.52 + 2j, -0.14 + 1.86j), palette.GLASS, ((0.25, 1.13),)),
        (capsule(-0.6 + 2.87j, 0.48 + 2.87j, 0.05, 0.04), palette.PAINT, ((0.23, 1.15),)),
        (capsule(-1.55 + 1.32j, 0.85 + 1.32j, 0.13, 0.11), palette.STEEL_LIGHT, centred(2.28)),
        (bracket, palette.PAINT_SHADE, paired(0.17, 0.22)),
    ], size)  # fmt: skip

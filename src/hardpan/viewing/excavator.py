"""What a walking excavator looks like: flat parts on rigid frames, in the arm's plane (outward + 1j * up).

The side view fills the outlines, the top view and the 3-D viewer give them their widths. Only the pivots, the bucket's
edge, plate and width come from the machine's description. The rest is styling, and touches no physics.
"""

import cmath
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hardpan.config.schema.machine import MachineConfig
from hardpan.viewing import palette
from hardpan.viewing.shapes import Points, bezier, capsule, circle, filled, points, rectangle

BODY = ("chassis", "cabin")  # the mounts that stand still in the arm's plane


@dataclass(frozen=True)
class Pose:
    """Where the arm's pins and the bucket's edge are [m]."""

    boom_pivot: complex
    boom_tip: complex
    bucket_pivot: complex
    edge: complex


@dataclass(frozen=True)
class Mount:
    """A frame that parts ride on. Rods are drawn one metre long and `stretch`ed."""

    origin: complex
    heading: complex
    stretch: float = 1.0

    @classmethod
    def along(cls, start: complex, end: complex, stretched: bool = False) -> "Mount":
        return cls(start, (end - start) / abs(end - start), abs(end - start) if stretched else 1.0)

    def at(self, local: complex) -> complex:
        return self.origin + self.heading * complex(local.real * self.stretch, local.imag)

    def place(self, outline: Points) -> Points:
        return np.asarray(self.origin + self.heading * (outline.real * self.stretch + 1j * outline.imag))


@dataclass(frozen=True)
class Part:
    mount: str
    outline: Points
    colour: str
    spans: tuple[tuple[float, float], ...]
    """[m] to the left of the arm's plane, from and to, for each copy of the part."""


def _centred(width: float) -> tuple[tuple[float, float], ...]:
    return ((-width / 2, width / 2),)


def _paired(inner: float, outer: float) -> tuple[tuple[float, float], ...]:
    return ((inner, outer), (-outer, -inner))


class Excavator:
    """`parts` are listed from the back of the side view to its front."""

    def __init__(self, machine: MachineConfig, ground_at: Callable[[float], float]) -> None:
        self.boom, self.stick, self.bucket = machine.boom.length, machine.stick.length, machine.bucket.length
        self.bucket_width = machine.bucket.width
        boom_pivot = complex(*machine.boom_pivot)
        self.size = boom_pivot.imag / 1.9
        """The body's scale, against that of a 14 t machine."""
        self._plate = cmath.exp(-1j * machine.bucket.plate_angle)
        heel = 1 - 0.42 * self._plate
        back = bezier(heel, heel - 0.27 * self._plate, 0.17 + 0.42j, 0.16 + 0.1j)
        self.shell: Points = self.bucket * np.concatenate([[1], back, [0.16 - 0.02j]])
        """The bucket's steel from the edge, along the bottom plate and round the back to the lip."""
        self.parts = [*self._chassis(ground_at), *self._cabin(boom_pivot), *self._arm(), *self._bucket_steel()]

    def mounts(self, pose: Pose) -> dict[str, Mount]:
        boom = Mount.along(pose.boom_pivot, pose.boom_tip)
        stick = Mount.along(pose.boom_tip, pose.bucket_pivot)
        wrist = Mount(pose.bucket_pivot, stick.heading)
        bucket = Mount.along(pose.bucket_pivot, pose.edge)
        horn, rocker = bucket.at(self.bucket * (-0.04 + 0.23j)), wrist.at(-0.32 + 0j)
        knuckle = _knee(rocker, horn, 0.33 * self.bucket)
        cylinders = {
            "boom": (pose.boom_pivot + self.size * (0.42 - 0.58j), boom.at(self.boom * (0.5 + 0.08j))),
            "stick": (boom.at(self.boom * (0.36 + 0.21j)), stick.at(-0.5 + 0.16j)),
            "bucket": (wrist.at(-1.62 + 0.36j), knuckle),
        }
        return {
            "chassis": Mount(0, 1),
            "cabin": Mount(0, 1),
            "boom": boom,
            "stick": stick,
            "telescope": Mount.along(stick.at(0.4 * self.stick), pose.bucket_pivot, stretched=True),
            "wrist": wrist,
            "bucket": bucket,
            "rocker": Mount.along(rocker, knuckle, stretched=True),
            "link": Mount.along(knuckle, horn, stretched=True),
            **{f"{name} barrel": Mount.along(*ends) for name, ends in cylinders.items()},
            **{f"{name} rod": Mount.along(*ends, stretched=True) for name, ends in cylinders.items()},
        }

    def load(self, bucket: Mount, fill_ratio: float) -> Points:
        """The soil in the bucket, in the bucket's frame. A full bucket is slightly heaped."""
        if fill_ratio < 0.005:
            return points()
        heap = self.bucket * bezier(0.18 - 0.02j, 0.42 - 0.17j, 0.6 - 0.15j, 0.97 + 0j, samples=9)
        # Soil does not level out like water: its surface leans between the horizontal and the bucket's mouth.
        up = 1j / bucket.heading - 1.3j
        return filled(np.concatenate([self.shell, heap]), up / abs(up), min(fill_ratio, 1))

    def _chassis(self, ground_at: Callable[[float], float]) -> list[Part]:
        # The front legs reach up or down to the ground, as a walking excavator's do.
        wheel, foot = (complex(out, ground_at(out * self.size) / self.size) for out in (1.35, 2.1))
        rear, front = -1.85 + 0.56j, wheel + 0.48j
        frame = points(-0.7 + 0.6j, 0.7 + 0.6j, 0.9 + 0.8j, 0.8 + 1.08j, -0.8 + 1.08j, -0.9 + 0.8j)
        claw = foot + points(-0.2, 0.22, 0.18 + 0.1j, 0.05 + 0.24j, -0.05 + 0.24j, -0.16 + 0.1j)
        shapes = [
            (rectangle(-0.5 + 1j, 0.5 + 1.25j), palette.RUBBER, _centred(1.0)),
            (frame, palette.STEEL, _centred(1.7)),
            (capsule(-0.6 + 0.86j, rear, 0.17, 0.13), palette.PAINT_SHADE, _paired(0.85, 1.07)),
            (capsule(front + 0.2j, foot + 0.2j, 0.09, 0.08), palette.STEEL_LIGHT, _paired(0.88, 1.04)),
            (claw, palette.STEEL, _paired(0.76, 1.16)),
            (capsule(0.6 + 0.88j, front + 0.16j, 0.16, 0.14), palette.PAINT_SHADE, _paired(0.85, 1.07)),
            *((circle(pin, 0.055), palette.CHROME, _paired(0.85, 1.09)) for pin in (-0.6 + 0.86j, 0.6 + 0.88j)),
        ]  # fmt: skip
        for hub, radius in ((rear, 0.56), (front, 0.48)):
            tread = np.where(np.arange(96) % 4 < 2, 1, 0.955)
            shapes += [
                (hub + tread * circle(0, radius, 96), palette.RUBBER, _paired(1.09, 1.55)),
                (circle(hub, 0.52 * radius), palette.PAINT, _paired(1.08, 1.57)),
                (circle(hub, 0.2 * radius), palette.STEEL, _paired(1.07, 1.6)),
            ]
        return self._sized("chassis", shapes)

    def _cabin(self, boom_pivot: complex) -> list[Part]:
        pivot = boom_pivot / self.size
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
        return self._sized("cabin", [
            (rectangle(-1.1 + 2.1j, -1.0 + 2.42j), palette.STEEL, ((-0.6, -0.5),)),
            (hood, palette.PAINT, _centred(2.2)),
            *((vent, palette.STEEL, _centred(2.22)) for vent in vents),
            (cab, palette.STEEL, ((0.26, 1.12),)),
            (screen, palette.GLASS, ((0.25, 1.13),)),
            (points(-0.14 + 2.72j, -0.49 + 2.72j, -0.52 + 2j, -0.14 + 1.86j), palette.GLASS, ((0.25, 1.13),)),
            (capsule(-0.6 + 2.87j, 0.48 + 2.87j, 0.05, 0.04), palette.PAINT, ((0.23, 1.15),)),
            (capsule(-1.55 + 1.32j, 0.85 + 1.32j, 0.13, 0.11), palette.STEEL_LIGHT, _centred(2.28)),
            (bracket, palette.PAINT_SHADE, _paired(0.17, 0.22)),
        ])  # fmt: skip

    def _sized(self, mount: str, shapes: list[tuple[Points, str, tuple[tuple[float, float], ...]]]) -> list[Part]:
        return [
            Part(mount, self.size * outline, colour, tuple((self.size * low, self.size * high) for low, high in spans))
            for outline, colour, spans in shapes
        ]

    def _arm(self) -> list[Part]:
        length, stick = self.boom, self.stick
        foot, tip = capsule(0, 1, 0.15, 0.13)[13:], capsule(0, length, 0.15, 0.13)[:9]
        top = bezier(length + 0.13j, length * (0.42 + 0.2j), length * (0.38 + 0.22j), -0.06 + 0.14j)
        underside = bezier(0.07 - 0.13j, length * (0.4 + 0.04j), length * (0.45 + 0.05j), length - 0.13j)
        sleeve = points(
            -0.58 + 0.06j, -0.05 - 0.19j, stick - 0.55 - 0.15j, stick - 0.55 + 0.17j, 0.15 + 0.3j, -0.54 + 0.26j
        )
        lug = points(length * (0.3 + 0.12j), length * (0.45 + 0.12j), length * (0.37 + 0.235j), length * (0.34 + 0.23j))
        return [
            *self._cylinder("boom", 0.85, 0.085, _centred(0.17)),
            *self._cylinder("stick", 1.15, 0.075, _centred(0.15)),
            *self._cylinder("bucket", 0.8, 0.06, _centred(0.12)),
            Part("wrist", points(-1.8 + 0j, -1.45 + 0j, -1.57 + 0.42j, -1.68 + 0.42j), palette.STEEL, _centred(0.14)),
            Part("telescope", rectangle(-0.115j, 1 + 0.115j), palette.STEEL_LIGHT, _centred(0.2)),
            Part("stick", sleeve, palette.PAINT, _centred(0.28)),
            Part("boom", lug, palette.PAINT_SHADE, _centred(0.2)),
            Part("boom", np.concatenate([tip, top, foot[:-2], underside]), palette.PAINT, _centred(0.34)),
            *(Part("boom", circle(pin, 0.06), palette.STEEL, _centred(0.48)) for pin in (0, length)),
            Part("rocker", rectangle(-0.04j, 1 + 0.04j), palette.STEEL, _paired(0.1, 0.14)),
            Part("link", rectangle(-0.04j, 1 + 0.04j), palette.STEEL, _centred(0.18)),
            Part("link", circle(0, 0.05), palette.CHROME, _centred(0.3)),
        ]  # fmt: skip

    @staticmethod
    def _cylinder(name: str, barrel: float, radius: float, spans: tuple[tuple[float, float], ...]) -> list[Part]:
        rod = rectangle(-0.5j * radius, 1 + 0.5j * radius)
        return [
            Part(f"{name} rod", rod, palette.CHROME, tuple((low / 2, high / 2) for low, high in spans)),
            Part(f"{name} barrel", capsule(0, barrel, radius, radius), palette.STEEL, spans),
        ]

    def _bucket_steel(self) -> list[Part]:
        length, half = self.bucket, self.bucket_width / 2
        ear = points(
            -0.08 - 0.05j, 0.02 - 0.09j, length * (0.17 + 0.02j), length * (0.23 + 0.29j), length * (-0.07 + 0.27j)
        )
        body = self.shell[1:]
        inward = np.gradient(body) / np.abs(np.gradient(body)) * 1j
        inward[0] = -1j * self._plate
        steel = np.concatenate([self.shell, (body + 0.05 * inward)[::-1], [length - self._plate * (0.2 + 0.05j)]])
        tooth = length - self._plate * points(0, 0.3, 0.3 + 0.055j, 0.16 + 0.06j)
        teeth = tuple(
            (float(centre) - 0.06, float(centre) + 0.06) for centre in np.linspace(0.05 - half, half - 0.05, 5)
        )
        return [
            Part("bucket", ear, palette.BUCKET, _paired(0.1, 0.16)),
            Part("bucket", circle(0, 0.055), palette.CHROME, _centred(0.36)),
            Part("bucket", self.shell, palette.BUCKET_SIDE, _paired(half - 0.02, half)),
            Part("bucket", steel, palette.BUCKET, _centred(2 * half + 0.01)),
            Part("bucket", tooth, palette.BUCKET, teeth),
        ]  # fmt: skip


def _knee(first: complex, second: complex, length: float) -> complex:
    """Where two links of one length from these points meet, on the side of the bucket's back."""
    half = (second - first) / 2
    return complex(first + half + 1j * half / abs(half) * max(length**2 - abs(half) ** 2, 0.0) ** 0.5)

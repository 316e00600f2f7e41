"""What an excavator looks like: flat parts on rigid frames, in the arm's plane (outward + 1j * up).

The side view fills the outlines, the top view and the 3-D viewer give them their widths. Only the pivots, the bucket's
edge, plate and width come from the machine's description. The rest is styling, and touches no physics.
"""

import cmath
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hardpan.config.bucket import bezier, bucket_section
from hardpan.config.schema.machine import MachineConfig
from hardpan.viewing import palette
from hardpan.viewing.bodies import Part, Shape, Spans, body_of, centred, paired, scaled
from hardpan.viewing.shapes import Points, capsule, circle, filled, points, rectangle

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


class Excavator:
    """`parts` are listed from the back of the side view to its front."""

    def __init__(self, machine: MachineConfig, ground_at: Callable[[float], float]) -> None:
        self.boom, self.stick, self.bucket = machine.boom.length, machine.stick.length, machine.bucket.length
        self.bucket_width = machine.bucket.width
        self._tracked, self._slides = machine.base.tracks is not None, machine.telescope is not None
        self._girth, self._bucket_size = machine.size, self.bucket / 1.42  # both are 1 for generic_14t
        body, self.rear = body_of(machine, ground_at)
        self._ram_foot = machine.boom_pivot[1] / 1.9 * (0.6 - 0.6j if self._tracked else 0.42 - 0.58j)
        self._plate = cmath.exp(-1j * machine.bucket.plate_angle)
        self.shell: Points = bucket_section(machine.bucket)[1]
        """The bucket's steel from the edge, along the bottom plate and round the back to the lip."""
        self.parts = [*body, *self._arm(), *self._bucket_steel()]

    def mounts(self, pose: Pose) -> dict[str, Mount]:
        boom = Mount.along(pose.boom_pivot, pose.boom_tip)
        stick = Mount.along(pose.boom_tip, pose.bucket_pivot)
        wrist = Mount(pose.bucket_pivot, stick.heading)
        bucket = Mount.along(pose.bucket_pivot, pose.edge)
        horn, rocker = bucket.at(self.bucket * (-0.04 + 0.23j)), wrist.at(-0.32 * self._bucket_size + 0j)
        knuckle = _knee(rocker, horn, 0.33 * self.bucket)
        on_boom, boom_lug, stick_tail, stick_lug = self._lugs()
        cylinders = {
            "boom": (pose.boom_pivot + self._ram_foot, boom.at(on_boom)),
            "stick": (boom.at(boom_lug), stick.at(stick_tail)),
            "bucket": (wrist.at(stick_lug), knuckle),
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

    def _lugs(self) -> tuple[complex, ...]:
        """Where cylinders are pinned: twice on the boom, on the stick's tail, and behind the bucket's pivot."""
        on_boom = self.boom * (
            points(0.4 + 0.165j, 0.48 + 0.26j) if self._tracked else points(0.5 + 0.08j, 0.36 + 0.21j)
        )
        if self._slides:
            return *on_boom, self._girth * (-0.5 + 0.16j), self._girth * (-1.62 + 0.36j)
        return *on_boom, self.stick * (-0.25 + 0.09j), self.stick * (-0.88 + 0.22j)

    def _arm(self) -> list[Part]:
        """Outlines are drawn at generic_14t's girth, and then scaled."""
        girth, wrist = self._girth, self._bucket_size
        on_boom, boom_lug, stick_tail, stick_lug = (lug / girth for lug in self._lugs())
        length, stick = self.boom / girth, self.stick / girth
        if self._slides:
            sleeve = points(
                -0.58 + 0.06j, -0.05 - 0.19j, stick - 0.55 - 0.15j, stick - 0.55 + 0.17j, 0.15 + 0.3j, -0.54 + 0.26j
            )
            lug = points(-1.8 + 0j, -1.45 + 0j, -1.57 + 0.42j, -1.68 + 0.42j)
        else:
            tail, nose = capsule(stick_tail, 0, 0.09, 0.1)[11:-2], capsule(0, stick, 0.1, 0.11)[:11]
            sleeve = np.concatenate([tail, [-0.05 - 0.17j, 0.2 - 0.17j], nose, [0.1 + 0.36j]])
            lug = np.append(stick_lug + points(0.07 + 0.07j, -0.07 + 0.07j), stick_lug.real + points(-0.25, 0.35))
        spans = (on_boom - self._ram_foot / girth, length + 0.6 * stick_tail - boom_lug, stick_lug)
        barrels = (0.85, 1.15, 0.8) if self._slides and not self._tracked else 0.56 * np.abs(spans)
        rod = rectangle(-0.04j, 1 + 0.04j)
        telescope = [(rectangle(-0.115j, 1 + 0.115j), palette.STEEL_LIGHT, centred(0.2))] if self._slides else []
        rams = paired(0.21, 0.37) if self._tracked else centred(0.17)
        boom_ram = self._cylinder("boom", barrels[0], 0.085, rams)
        return [
            *([] if self._tracked else boom_ram),
            *self._cylinder("stick", barrels[1], 0.075, centred(0.15)),
            *self._cylinder("bucket", barrels[2], 0.06, centred(0.12)),
            *scaled("wrist", [(lug, palette.STEEL, centred(0.14))], girth),
            *scaled("telescope", telescope, girth, length=1),
            *scaled("stick", [(sleeve, palette.PAINT, centred(0.28))], girth),
            *scaled("boom", _bent_boom(length) if self._tracked else _short_boom(length), girth),
            *(boom_ram if self._tracked else []),
            *scaled("boom", [(circle(on_boom, 0.07), palette.STEEL, centred(0.76))] * self._tracked, girth),
            *scaled("boom", [(circle(pin, 0.06), palette.STEEL, centred(0.48)) for pin in (0, length)], girth),
            *scaled("rocker", [(rod, palette.STEEL, paired(0.1, 0.14))], wrist, length=1),
            *scaled("link", [(rod, palette.STEEL, centred(0.18))], wrist, length=1),
            *scaled("link", [(circle(0, 0.05), palette.CHROME, centred(0.3))], wrist),
        ]

    def _cylinder(self, name: str, barrel: float, radius: float, spans: Spans) -> list[Part]:
        thin = tuple(((3 * low + high) / 4, (low + 3 * high) / 4) for low, high in spans)
        rod = rectangle(-0.5j * radius, 1 + 0.5j * radius)
        return [
            *scaled(f"{name} rod", [(rod, palette.CHROME, thin)], self._girth, length=1),
            *scaled(f"{name} barrel", [(capsule(0, barrel, radius, radius), palette.STEEL, spans)], self._girth),
        ]

    def _bucket_steel(self) -> list[Part]:
        size = self._bucket_size
        length, half, shell = self.bucket / size, self.bucket_width / 2 / size, self.shell / size
        ear = points(
            -0.08 - 0.05j, 0.02 - 0.09j, length * (0.17 + 0.02j), length * (0.23 + 0.29j), length * (-0.07 + 0.27j)
        )
        body = shell[1:]
        inward = np.gradient(body) / np.abs(np.gradient(body)) * 1j
        inward[0] = -1j * self._plate
        steel = np.concatenate([shell, (body + 0.05 * inward)[::-1], [length - self._plate * (0.2 + 0.05j)]])
        tooth = length - self._plate * points(0, 0.3, 0.3 + 0.055j, 0.16 + 0.06j)
        teeth = tuple(
            (float(centre) - 0.06, float(centre) + 0.06) for centre in np.linspace(0.05 - half, half - 0.05, 5)
        )
        return scaled("bucket", [
            (ear, palette.BUCKET, paired(0.1, 0.16)),
            (circle(0, 0.055), palette.CHROME, centred(0.36)),
            (shell, palette.BUCKET_SIDE, paired(half - 0.02, half)),
            (steel, palette.BUCKET, centred(2 * half + 0.01)),
            (tooth, palette.BUCKET, teeth),
        ], size)  # fmt: skip


def _short_boom(length: float) -> list[Shape]:
    foot, tip = capsule(0, 1, 0.15, 0.13)[13:], capsule(0, length, 0.15, 0.13)[:9]
    top = bezier(length + 0.13j, length * (0.42 + 0.2j), length * (0.38 + 0.22j), -0.06 + 0.14j)
    underside = bezier(0.07 - 0.13j, length * (0.4 + 0.04j), length * (0.45 + 0.05j), length - 0.13j)
    lug = points(length * (0.3 + 0.12j), length * (0.45 + 0.12j), length * (0.37 + 0.235j), length * (0.34 + 0.23j))
    beam = np.concatenate([tip, top, foot[:-2], underside])
    return [(lug, palette.PAINT_SHADE, centred(0.2)), (beam, palette.PAINT, centred(0.34))]


def _bent_boom(length: float) -> list[Shape]:
    """Two straight beams that meet in a deep, rounded knee."""
    over, under = length * (0.41 + 0.245j), length * (0.43 + 0.125j)
    foot, tip = capsule(0, over, 0.15, 0.15)[11:], capsule(under, length, 0.13, 0.13)[:11]
    top = bezier(over + 0.25 * (tip[-1] - over), over, over + 0.3 * (foot[0] - over))
    underside = bezier(under + 0.3 * (foot[-1] - under), under, under + 0.25 * (tip[0] - under))
    lug = length * points(0.42 + 0.18j, 0.57 + 0.17j, 0.49 + 0.275j, 0.465 + 0.275j)
    beam = np.concatenate([tip, top, foot, underside])
    return [(lug, palette.PAINT_SHADE, centred(0.2)), (beam, palette.PAINT, centred(0.38))]


def _knee(first: complex, second: complex, length: float) -> complex:
    """Where two links of one length from these points meet, on the side of the bucket's back."""
    half = (second - first) / 2
    return complex(first + half + 1j * half / abs(half) * max(length**2 - abs(half) ** 2, 0.0) ** 0.5)

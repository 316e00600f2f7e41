"""One excavator, written as a URDF in several conventions."""

import numpy as np
from scipy.spatial.transform import Rotation

BOOM, STICK, BUCKET, PIVOT = 4.6, 2.5, 1.2, (0.2, 1.5)
RANGES = {"boom": (-1.1, 0.75), "stick": (0.55, 2.6), "bucket": (-0.55, 2.45)}
EFFORTS, SPEEDS = {"boom": 260e3, "stick": 220e3, "bucket": 110e3}, {"boom": 0.33, "stick": 0.5, "bucket": 0.75}
MASSES = {"base": 3800, "swing": 6500, "boom": 990, "stick": 400, "bucket": 380}
NAMES = {"swing": "swing_joint", "boom": "boom_joint", "stick": "arm_joint", "bucket": "bucket_joint"}
NUMBERED = {"swing": "j1", "boom": "j2", "stick": "j3", "bucket": "j4"}


def words(values):
    return " ".join(f"{value:.9f}" for value in values)


def link(name, mass=None, centre=(0, 0, 0)):
    inertial = f'<inertial><origin xyz="{words(centre)}"/><mass value="{mass}"/></inertial>' if mass else ""
    visual = f'<visual><geometry><mesh filename="package://gone/{name}.dae"/></geometry></visual>'
    return f'<link name="{name}">{inertial}{visual}</link>\n'


def joint(name, parent, kind="revolute", xyz=(0, 0, 0), axis=(0, 1, 0), *, limits=(-1, 1), mass=None, **more):
    """With the link that it carries, which is `NAME_link`."""
    limit = f'lower="{limits[0]}" upper="{limits[1]}" effort="{more.get("effort", 1000)}"'
    limit = f'<limit {limit} velocity="{more.get("speed", 10)}"/>' if kind in ("revolute", "prismatic") else ""
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}_link"/><child link="{name}_link"/>\n'
        f'<origin xyz="{words(xyz)}" rpy="{words(more.get("rpy", (0, 0, 0)))}"/><axis xyz="{words(axis)}"/>\n'
        f"{limit}{more.get('inside', '')}</joint>\n{link(f'{name}_link', mass, more.get('centre', (0, 0, 0)))}"
    )


def excavator(names=NAMES, *, zeros=(0, 0, 0), signs=(1, 1, 1, 1), frames=None, heading=0.0, **options):
    """Hardpan's angle is zero + sign × the URDF's. `frames` turns a link's frame against the link, by rpy."""
    frames, real = frames or {}, not options.get("placeholders")
    turned = {part: Rotation.from_euler("xyz", frames.get(part, (0, 0, 0))) for part in NAMES}
    text, parent, before = link("base_link", MASSES["base"] if real else 1), "base", Rotation.identity()
    offsets = [(0.1, 0, 1), (PIVOT[0], 0, PIVOT[1] - 1), (BOOM, 0, 0), (STICK, 0, 0), (BUCKET, 0, 0)]
    for index, (part, sign) in enumerate(zip(NAMES, signs, strict=True)):
        axis, zero, offset = np.eye(3)[1 if index else 2], (heading, *zeros)[index], before.apply(offsets[index])
        if between := options.get(f"before_{part}"):  # further joints, which reach where this one lies
            more, parent = between(parent, offset, before)
            text, offset = text + more, np.zeros(3)
        text += joint(
            names[part],
            parent,
            "revolute" if index else "continuous",
            offset,
            turned[part].inv().apply(sign * axis),
            rpy=(before * Rotation.from_rotvec(zero * axis) * turned[part]).as_euler("xyz"),
            limits=sorted((end - zero) / np.sign(sign) for end in RANGES.get(part, (0, 0))),
            mass=MASSES[part] if real else 1,
            centre=turned[part].inv().apply([0.45 * offsets[index + 1][0] if index else -0.8, 0, 0]),
            effort=EFFORTS.get(part) if real else 1000,
            speed=SPEEDS.get(part) if real else 10,
        )
        parent, before = names[part], turned[part].inv()
    if kind := options.get("edge", "fixed"):
        text += joint(options.get("edge_name", "tip"), parent, kind, before.apply(offsets[-1]), before.apply([0, 1, 0]))
    return f'<?xml version="1.0"?>\n<robot name="digger">\n{text}{options.get("extra", "")}</robot>\n'

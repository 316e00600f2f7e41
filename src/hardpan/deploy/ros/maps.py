"""A height map as a `PointCloud2` or a `GridMap`, and back."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hardpan.config.arm import Values
from hardpan.deploy.ground import HeightMap
from hardpan.deploy.ros.messages import GROUND_TYPES, Make, Message, header, header_of
from hardpan.deploy.ros.options import RosNames
from hardpan.errors import HardpanError

Heights = NDArray[np.floating[Any]]

_POINT_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"], start=1))  # PointField's constants
_FLOAT32 = 7
_FURTHEST = 25.0  # [m] along either axis. No bucket reaches a point beyond, and a stray one would make the grid huge
_FINEST = 0.015  # [m] points that are closer than this lie on no grid


def ground_message(make: Make, stamp: int, ground: HeightMap, names: RosNames) -> Message:
    """For a GridMap, the cells must be square, and both axes must rise."""
    layers = {name: heights for key, name in names.layers if (heights := getattr(ground, key)) is not None}
    encode = _grid_map if names.ground == "grid_map" else _point_cloud
    return encode(make, header(make, stamp, names.frame), ground, layers)


def read_ground(message: Message, names: RosNames) -> HeightMap:
    if (frame := header_of(message).frame_id).lstrip("/") != names.frame.lstrip("/"):
        raise HardpanError(
            f"The ground is in the frame '{frame}', and ros.frame is '{names.frame}'. Nothing here transforms it."
        )
    try:
        x, y, layers = (_read_grid_map if hasattr(message, "layers") else _read_point_cloud)(message, names)
    except (ValueError, TypeError, LookupError) as error:
        raise HardpanError(f"The ground's data do not fit the layout that its message declares: {error}") from error
    return HeightMap(x, y, **{key: layers[name] for key, name in names.layers if name in layers})


def _require(wanted: list[str], held: list[str], what: str) -> None:
    for name in (name for name in wanted if name not in held):
        raise HardpanError(f"The ground has no {what} '{name}', only: {', '.join(held) or 'none'}. See ros.layers.")


def _point_cloud(make: Make, head: Message, ground: HeightMap, layers: dict[str, Heights]) -> Message:
    """A point for each cell. Its z is the first layer."""
    points = np.stack([*np.meshgrid(ground.x, ground.y, indexing="ij"), *layers.values()], axis=-1).astype("<f4")
    fields = [
        make("sensor_msgs/msg/PointField", name=name, offset=4 * place, datatype=_FLOAT32, count=1)
        for place, name in enumerate(["x", "y", "z", *list(layers)[1:]])
    ]
    height, width, _ = points.shape
    sizes = {"height": height, "width": width, "point_step": points.strides[1], "row_step": points[0].nbytes}
    data = np.frombuffer(points.tobytes(), np.uint8)
    flags = {"is_bigendian": False, "is_dense": bool(np.isfinite(points).all())}
    return make(GROUND_TYPES["point_cloud"], header=head, fields=fields, data=data, **sizes, **flags)


def _read_point_cloud(cloud: Message, names: RosNames) -> tuple[Values, Values, dict[str, Heights]]:
    """Each cell takes the mean of its points."""
    fields = {field.name: field for field in cloud.fields}
    _require(["x", "y", "z", names.layers.desired_elevation], list(fields), "field")

    def column(name: str) -> Values:
        dtype = (">" if cloud.is_bigendian else "<") + _POINT_TYPES[fields[name].datatype]
        shape, strides = (cloud.height, cloud.width), (cloud.row_step, cloud.point_step)
        return np.ndarray(shape, dtype, cloud.data, fields[name].offset, strides).astype(np.float64).ravel()

    x, y = (column(name) if cloud.height * cloud.width else np.zeros(0) for name in "xy")
    if not (near := (np.abs(x) <= _FURTHEST) & (np.abs(y) <= _FURTHEST)).any():
        raise HardpanError(f"The ground has no point within {_FURTHEST:g} m of the machine.")
    (x, rows), (y, columns) = (_cells(values[near], names.cloud_cell) for values in (x, y))
    cells, layers = rows * len(y) + columns, dict[str, Heights]()
    for key, name in names.layers:
        if (field := "z" if key == "elevation" else name) in fields:
            known = np.isfinite(heights := column(field)[near])
            sums, counts = (np.bincount(cells[known], weights, len(x) * len(y)) for weights in (heights[known], None))
            layers[name] = (sums / np.where(counts, counts, np.nan)).reshape(len(x), len(y))
    return x, y, layers


def _cells(values: Values, cell: float) -> tuple[Values, NDArray[np.intp]]:
    """An axis and each value's place on it: the grid on which the values lie, or else one of this cell size."""
    distinct = np.unique(values)
    first, span = distinct[0], distinct[-1] - distinct[0]
    if span and (step := np.diff(distinct).min()) >= _FINEST:
        step = span / round(span / step)
        places = (distinct - first) / step
        cell = step if np.abs(places - places.round()).max() < 0.01 else cell
    return first + cell * np.arange(round(span / cell) + 1), np.rint((values - first) / cell).astype(np.intp)


def _grid_map(make: Make, head: Message, ground: HeightMap, layers: dict[str, Heights]) -> Message:
    rows, columns, cell = len(ground.x), len(ground.y), float(ground.x[1] - ground.x[0])
    dimensions = [
        make("std_msgs/msg/MultiArrayDimension", label=label, size=size, stride=stride)
        for label, size, stride in (("column_index", columns, rows * columns), ("row_index", rows, rows))
    ]
    layout = make("std_msgs/msg/MultiArrayLayout", dim=dimensions, data_offset=0)
    data = [
        make("std_msgs/msg/Float32MultiArray", layout=layout, data=heights[::-1, ::-1].ravel("F").astype(np.float32))
        for heights in layers.values()
    ]
    centre = make("geometry_msgs/msg/Point", x=float(ground.x.mean()), y=float(ground.y.mean()), z=0.0)
    level = make("geometry_msgs/msg/Quaternion", x=0.0, y=0.0, z=0.0, w=1.0)
    pose = make("geometry_msgs/msg/Pose", position=centre, orientation=level)
    extent = {"resolution": cell, "length_x": rows * cell, "length_y": columns * cell}
    info = make("grid_map_msgs/msg/GridMapInfo", pose=pose, **extent)
    content = {"layers": list(layers), "basic_layers": [], "data": data, "outer_start_index": 0, "inner_start_index": 0}
    return make(GROUND_TYPES["grid_map"], header=head, info=info, **content)


def _read_grid_map(message: Message, names: RosNames) -> tuple[Values, Values, dict[str, Heights]]:
    """Its rows run towards −x and its columns towards −y, in a ring buffer that begins at the two start indices."""
    _require([names.layers.elevation, names.layers.desired_elevation], list(message.layers), "layer")
    info, turned = message.info, message.info.pose.orientation
    if max(abs(turned.x), abs(turned.y), abs(turned.z)) > 1e-6:
        raise HardpanError(f"The ground's pose is rotated. Its axes must be those of '{names.frame}'.")
    layers, wanted = {}, dict(names.layers).values()
    for name, array in zip(message.layers, message.data, strict=True):
        if name in wanted:
            outer, inner = array.layout.dim
            stored = np.asarray(array.data)[array.layout.data_offset :].reshape(outer.size, inner.size)
            starts = -int(message.outer_start_index), -int(message.inner_start_index)
            layers[name] = np.roll(stored if outer.label == "row_index" else stored.T, starts, (0, 1))[::-1, ::-1]
    x, y = (info.resolution * (np.arange(size) - (size - 1) / 2) for size in layers[names.layers.elevation].shape)
    return x + info.pose.position.x, y + info.pose.position.y, layers

"""The ground as robots really publish it."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import hardpan
from hardpan.deploy.ground import HeightMap
from hardpan.deploy.ros.bags import make_for_bag, type_store
from hardpan.deploy.ros.maps import ground_message, read_ground
from hardpan.errors import HardpanError

X, Y = 2.05 + 0.1 * np.arange(7), -0.35 + 0.1 * np.arange(5)
ELEVATION = X[:, None] + 10 * Y
ELEVATION[2, 3] = np.nan
GROUND = HeightMap(X, Y, ELEVATION, ELEVATION - 0.5)


@pytest.fixture(scope="module")
def cloud_names():
    return hardpan.load_config(["mode=ros"]).options.ros


@pytest.fixture(scope="module")
def grid_names(cloud_names):
    return cloud_names.model_copy(update={"ground": "grid_map"})


def sent(ground, names):
    store, message = type_store(), ground_message(make_for_bag, 1, ground, names)
    return store.deserialize_cdr(store.serialize_cdr(message, message.__msgtype__), message.__msgtype__)


def assert_is_the_ground(read):
    for name in ("x", "y", "elevation", "desired_elevation"):
        np.testing.assert_allclose(getattr(read, name), getattr(GROUND, name), atol=1e-6)


def cloud_of(points, names):
    """From a structured array."""
    codes = {"f4": 7, "f8": 8, "u2": 4}
    fields = [
        make_for_bag("sensor_msgs/msg/PointField", name=name, offset=offset, datatype=codes[kind.str[1:]], count=1)
        for name, (kind, offset) in points.dtype.fields.items()
    ]
    sizes = {"height": 1, "width": len(points), "point_step": points.itemsize, "row_step": points.nbytes}
    data = np.frombuffer(points.tobytes(), np.uint8)
    return replace(sent(GROUND, names), fields=fields, data=data, is_bigendian=points["x"].dtype.str[0] == ">", **sizes)


def test_both_message_types_carry_a_map_whole(cloud_names, grid_names):
    for names in (cloud_names, grid_names):
        assert_is_the_ground(read_ground(sent(GROUND, names), names))


def test_a_cloud_may_be_shuffled_padded_big_endian_and_without_its_unknown_cells(cloud_names):
    layout = {"names": ["ring", "desired_elevation", "z", "y", "x"], "formats": [">u2", ">f8", ">f4", ">f4", ">f4"]}
    points = np.zeros(ELEVATION.size, np.dtype(layout | {"offsets": [0, 8, 16, 20, 24], "itemsize": 32}))
    points["x"], points["y"] = (axis.ravel() for axis in np.meshgrid(X, Y, indexing="ij"))
    points["z"], points["desired_elevation"] = ELEVATION.ravel(), ELEVATION.ravel() - 0.5
    known = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(points["z"])))
    assert_is_the_ground(read_ground(cloud_of(points[known], cloud_names), cloud_names))


def test_scattered_points_are_averaged_in_cells_and_strays_are_left_out(cloud_names):
    points = np.zeros(20_000, [(name, "<f4") for name in ("x", "y", "z", "desired_elevation")])
    points["x"], points["y"] = np.random.default_rng(0).uniform((2, -1), (4, 1), (len(points), 2)).T
    points["z"] = 0.2 * points["x"] - 0.1 * points["y"]
    points["x"][:2] = 1e9, np.nan
    ground = read_ground(cloud_of(points, cloud_names), cloud_names)
    assert ground.elevation.shape == (21, 21)
    np.testing.assert_allclose(ground.elevation, 0.2 * ground.x[:, None] - 0.1 * ground.y, atol=0.02)


@pytest.mark.parametrize("starts", [(0, 0), (3, 1)])
def test_a_grid_map_is_read_as_grid_map_itself_indexes_it(starts, grid_names):
    """Buffer cell (i, j) lies (i − start) cells in from the +x border, and (j − start) from the +y border."""
    stored = [
        ELEVATION[6 - (row - starts[0]) % 7, 4 - (column - starts[1]) % 5] for column in range(5) for row in range(7)
    ]
    message = sent(GROUND, grid_names)
    if starts == (0, 0):
        np.testing.assert_allclose(message.data[0].data, stored, atol=1e-6)
        assert (message.info.pose.position.x, message.info.length_x) == pytest.approx((2.35, 0.7))
    data = [replace(message.data[0], data=np.float32(stored) - depth) for depth in (0.5, 9, 0)]
    layers = ["desired_elevation", "variance", "elevation"]
    message = replace(message, layers=layers, data=data, outer_start_index=starts[0], inner_start_index=starts[1])
    assert_is_the_ground(read_ground(message, grid_names))

    fields = vars(message).copy()
    info = SimpleNamespace(header=fields.pop("header"), **vars(fields.pop("info")))
    assert_is_the_ground(read_ground(SimpleNamespace(info=info, **fields), grid_names))  # as ROS 1 has it


def test_a_map_that_cannot_be_used_is_refused_with_the_cause(cloud_names, grid_names):
    cloud, grid, rotated = sent(GROUND, cloud_names), sent(GROUND, grid_names), sent(GROUND, grid_names)
    rotated.info.pose.orientation.z = 0.3
    for message, cause in [
        (replace(cloud, header=replace(cloud.header, frame_id="map")), "in the frame 'map'"),
        (replace(cloud, fields=cloud.fields[:3]), "no field 'desired_elevation', only: x, y, z"),
        (replace(cloud, data=cloud.data[:50]), "do not fit the layout"),
        (replace(cloud, width=0), "no point within"),
        (replace(grid, layers=["elevation", "design"]), "no layer 'desired_elevation', only: elevation, design"),
        (rotated, "rotated"),
    ]:
        with pytest.raises(HardpanError, match=cause):
            read_ground(message, cloud_names)

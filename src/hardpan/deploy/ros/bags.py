"""Reading and writing bags through `rosbags`, which needs no ROS."""

import functools
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from hardpan.deploy.ros.messages import GROUND_TYPES, Message, topic_types
from hardpan.deploy.ros.options import RosNames
from hardpan.deploy.ros.salvage import SUFFIXES, storage_files, surviving_topics
from hardpan.errors import HardpanError, import_extra

# The fields of grid_map_msgs in ROS 2, which `rosbags` does not bring.
_GRID_MAP = {
    "grid_map_msgs/msg/GridMapInfo": "float64 resolution;float64 length_x;float64 length_y;geometry_msgs/Pose pose",
    "grid_map_msgs/msg/GridMap": "std_msgs/Header header;GridMapInfo info;string[] layers;string[] basic_layers;"
    "std_msgs/Float32MultiArray[] data;uint16 outer_start_index;uint16 inner_start_index",
}


@functools.cache
def type_store() -> Any:
    typesys = import_extra("rosbags.typesys", "bags")
    store = typesys.get_typestore(typesys.Stores.ROS2_JAZZY)
    for name, fields in _GRID_MAP.items():
        store.register(typesys.get_types_from_msg(fields.replace(";", "\n"), name))
    return store


def make_for_bag(kind: str, /, **fields: Any) -> Message:
    return type_store().types[kind](**fields)


def is_bag(path: Path) -> bool:
    return path.is_dir() or path.name.lower().removesuffix(".active").endswith((*SUFFIXES, "metadata.yaml"))


class Record(NamedTuple):
    key: str  # under `ros.topics`
    logged: int  # [ns] when the recorder received it
    message: Message


def read_bag(path: Path, names: RosNames, needed: Collection[str], optional: Collection[str] = ()) -> Iterator[Record]:
    """These topics' messages, one at a time, in the order of their recording. The ground may be of either type."""
    with _opened(path) as reader:
        counts = {f"/{topic.lstrip('/')}": (info.msgtype, info.msgcount) for topic, info in reader.topics.items()}
        keys = {names.topic(key): key for key in (*needed, *optional)}
        for topic, key in keys.items():
            kind, count = counts.get(topic, (None, 0))
            kinds = list(GROUND_TYPES.values()) if key == "ground" else [topic_types(names)[key]]
            if (key in needed or count) and not (count and kind in kinds):
                raise HardpanError(
                    f"{path} has no {' or '.join(kinds)} on {topic}. Name the topic with ros.topics.{key}=NAME. "
                    f"It holds: {_listed(counts)}"
                )
        chosen = [one for one in reader.connections if f"/{one.topic.lstrip('/')}" in keys]
        for connection, logged, data in reader.messages(chosen):
            yield Record(keys[f"/{connection.topic.lstrip('/')}"], logged, reader.deserialize(data, connection.msgtype))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    readers = import_extra("rosbags.highlevel", "bags")
    path = path.parent if path.name == "metadata.yaml" else path
    if not path.exists():
        raise HardpanError(f"{path} does not exist.")
    if not (files := storage_files(path)):
        raise HardpanError(f"{path} is no bag. Give a ROS 2 bag's folder, or a file ending in {', '.join(SUFFIXES)}.")
    try:
        # Bags from before ROS 2 Iron hold no definitions of their types.
        sources = [path] if (path / "metadata.yaml").exists() else files
        with readers.AnyReader(sources, default_typestore=type_store()) as reader:
            yield reader
    except HardpanError:
        raise
    except Exception as error:  # the three formats' errors, and their decompressors', share no other base
        cause = str(error).strip().rstrip(".").partition("\n")[0][:200] or type(error).__name__
        raise HardpanError(
            f"{path} is cut short or damaged ({cause}). `mcap recover`, sqlite3's .recover or `rosbag reindex` may "
            f"mend it. As far as it can be read, it holds: {_listed(surviving_topics(files))}"
        ) from error


def _listed(topics: Mapping[str, tuple[str | None, int | None]]) -> str:
    counted = {topic: "" if count is None else f", {count} messages" for topic, (_, count) in topics.items()}
    return "".join(f"\n  {topic} ({topics[topic][0]}{counted[topic]})" for topic in sorted(topics)) or "no topic."


class BagWriter:
    """A new ROS 2 bag in MCAP."""

    def __init__(self, path: Path, names: RosNames) -> None:
        rosbag2 = import_extra("rosbags.rosbag2", "bags")
        self._writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin.MCAP)
        self._writer.set_compression(rosbag2.CompressionMode.STORAGE, rosbag2.CompressionFormat.ZSTD)
        self._writer.open()
        self._connections = {
            key: self._writer.add_connection(names.topic(key), kind, typestore=type_store())
            for key, kind in topic_types(names).items()
        }

    def write(self, key: str, logged: int, data: bytes) -> None:
        self._writer.write(self._connections[key], logged, data)

    def close(self) -> None:
        self._writer.close()


def new_bag(path: Path, names: RosNames) -> closing[BagWriter]:
    """It is closed whole after an error too, since it then shows what went wrong."""
    return closing(BagWriter(path, names))

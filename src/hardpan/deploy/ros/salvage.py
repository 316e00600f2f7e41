"""The topics of a bag that was cut short. Readers go by an index at the file's end, so this reads from its start."""

import io
import sqlite3
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

Topics = dict[str, tuple[str | None, int | None]]  # by name: the type, and the messages if they can be counted

SUFFIXES = (".mcap", ".db3", ".bag")
_MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE, _MCAP_CHUNK = 3, 4, 5, 6
_ROS1_MESSAGE, _ROS1_CHUNK, _ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
_LONGEST_RECORD = 2**28  # [bytes] a damaged length must not be allocated


def storage_files(path: Path) -> list[Path]:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [file for file in files if any(suffix.lower() in SUFFIXES for suffix in file.suffixes)]


def surviving_topics(files: list[Path]) -> Topics:
    kinds, counts = dict[str, str](), Counter[str]()
    for file in files:
        with suppress(Exception), file.open("rb") as stream:  # whatever ends the reading is the damage
            magic = stream.read(13)
            if magic.startswith(b"\x89MCAP"):
                stream.seek(8)
                found = _in_mcap(stream, {}, {})
            else:
                found = _in_ros1(stream, {}) if magic.startswith(b"#ROSBAG") else _in_sqlite(file)
            for topic, kind in found:
                if kind:
                    kinds[topic] = kind
                else:
                    counts[topic] += 1
    return {topic: (kind, counts[topic] if counts else None) for topic, kind in kinds.items()}


def _sized(stream: BinaryIO, length: str = "<I") -> bytes:
    """As much as is left of a field that begins with its length."""
    (size,) = struct.unpack(length, stream.read(struct.calcsize(length)))
    return stream.read(min(size, _LONGEST_RECORD))


# Each of these yields a topic with its type where it is declared, and with None for each message.


def _in_mcap(
    stream: BinaryIO, schemas: dict[bytes, str], channels: dict[bytes, str]
) -> Iterator[tuple[str, str | None]]:
    from rosbags.rosbag2.storage_mcap import DECOMPRESSORS

    while code := stream.read(1):
        record = io.BytesIO(_sized(stream, "<Q"))
        if code[0] == _MCAP_SCHEMA:
            key = record.read(2)
            schemas[key] = _sized(record).decode()
        elif code[0] == _MCAP_CHANNEL:
            key, schema = record.read(2), record.read(2)
            channels[key] = _sized(record).decode()
            yield channels[key], schemas.get(schema, "no type")
        elif code[0] == _MCAP_MESSAGE:
            yield channels[record.read(2)], None
        elif code[0] == _MCAP_CHUNK:
            _, _, size, _ = struct.unpack("<QQQI", record.read(28))
            decompress = DECOMPRESSORS[_sized(record).decode()]
            yield from _in_mcap(io.BytesIO(decompress(_sized(record, "<Q"), size)), schemas, channels)


def _fields(header: bytes) -> dict[bytes, bytes]:
    stream, fields = io.BytesIO(header), {}
    while stream.tell() < len(header):
        name, _, value = _sized(stream).partition(b"=")
        fields[name] = value
    return fields


def _in_ros1(stream: BinaryIO, connections: dict[bytes, str]) -> Iterator[tuple[str, str | None]]:
    from rosbags.rosbag1.reader import decompressors

    while stream.read(1):
        stream.seek(-1, io.SEEK_CUR)
        header, data = _fields(_sized(stream)), _sized(stream)
        if header[b"op"] == _ROS1_CONNECTION:
            connections[header[b"conn"]] = header[b"topic"].decode()
            yield header[b"topic"].decode(), _fields(data)[b"type"].decode()
        elif header[b"op"] == _ROS1_MESSAGE:
            yield connections[header[b"conn"]], None
        elif header[b"op"] == _ROS1_CHUNK:
            yield from _in_ros1(io.BytesIO(decompressors[header[b"compression"].decode()](data)), connections)


def _in_sqlite(file: Path) -> Iterator[tuple[str, str | None]]:
    with closing(sqlite3.connect(f"{file.absolute().as_uri()}?immutable=1", uri=True)) as database:
        database.execute("PRAGMA writable_schema=ON")  # or SQLite refuses a file that is shorter than it declares
        yield from database.execute("SELECT name, type FROM topics")
        yield from database.execute("SELECT name, NULL FROM messages JOIN topics ON topics.id = topic_id")

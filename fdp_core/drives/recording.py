"""The messages of a bag, however it was stored, and as much of them as there is."""

import logging
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from mcap.reader import NonSeekingReader
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from fdp_core.errors import InputError, first_line
from fdp_core.files import natural_order

_log = logging.getLogger(__name__)


class _Stored(NamedTuple):
    topic: str
    kind: str
    recorded_ns: int
    data: bytes
    deserialize: Callable[[bytes, str], Any]


_Part = Callable[[Collection[str]], Iterator[_Stored]]


class Recording:
    """`types` and `counts` are by topic. Each storage and compression library raises its own errors."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self._parts: list[_Part] = []
        self._warned: set[str] = set()
        try:
            self._add_whole(path)
        except Exception as error:
            # After a power loss there is no metadata.yaml, and the last file has no index.
            files = sorted(path.iterdir(), key=natural_order) if path.is_dir() else [path]
            for file in [file for file in files if {".mcap", ".db3"} & set(file.suffixes)]:
                self._add_file(file)
            if not self.counts:
                hint = " (`rosbag reindex` mends one that was cut short)" if ".bag" in path.suffixes else ""
                raise InputError(f"cannot read the bag {path}{hint}: {first_line(error)}") from error

    def read(self, *topics: str | None) -> Iterator[tuple[str, int, Any]]:
        """Each message's topic, the time that it was recorded, and the message."""
        for part in self._parts:
            for stored in self._until_damage(part({topic for topic in topics if topic}), self._path):
                try:
                    yield stored.topic, stored.recorded_ns, stored.deserialize(stored.data, stored.kind)
                except Exception:
                    self._warn(f"{self._path}: skipping damaged messages on {stored.topic}")

    def _add_whole(self, path: Path) -> None:
        if any(path.glob("*.db3-wal")) or Path(f"{path}-wal").exists():
            raise InputError("it was not closed, and its newest messages are in SQLite's journal")
        with AnyReader([path], default_typestore=_standard_types()) as reader:
            for connection in [connection for connection in reader.connections if connection.msgcount]:
                self._count(_absolute(connection.topic), connection.msgtype, connection.msgcount)
        self._parts.append(lambda topics: _read_whole(path, topics))

    def _add_file(self, file: Path) -> None:
        try:
            self._add_whole(file)
        except Exception as error:
            if (salvage := {".mcap": _salvage_mcap, ".db3": _salvage_sqlite}.get(file.suffix)) is None:
                self._warn(f"leaving out {file}: {first_line(error)}")
                return
            before = self.counts.total()
            for stored in self._until_damage(salvage(file), None):
                self._count(stored.topic, stored.kind, 1)
            self._warn(
                f"{file} was cut short or is damaged: reading the {self.counts.total() - before} messages there are"
            )
            self._parts.append(
                lambda topics: (each for each in self._until_damage(salvage(file), None) if each.topic in topics)
            )

    def _count(self, topic: str, kind: str, count: int) -> None:
        self.types[topic] = kind
        self.counts[topic] += count

    def _until_damage(self, messages: Iterator[_Stored], reported: Path | None) -> Iterator[_Stored]:
        try:
            yield from messages
        except Exception as error:
            if reported:
                self._warn(f"{reported} is damaged, and was read only up to there: {first_line(error)}")

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            _log.warning("%s", text)


@cache
def _standard_types() -> Typestore:
    """Bags from before Jazzy carry no message definitions. Those that we read are the same in every ROS 2."""
    return get_typestore(Stores.ROS2_HUMBLE)


def _absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")


def _read_whole(path: Path, topics: Collection[str]) -> Iterator[_Stored]:
    with AnyReader([path], default_typestore=_standard_types()) as reader:
        connections = [connection for connection in reader.connections if _absolute(connection.topic) in topics]
        for connection, recorded_ns, data in reader.messages(connections) if connections else ():
            yield _Stored(_absolute(connection.topic), connection.msgtype, recorded_ns, data, reader.deserialize)


def _salvage_mcap(file: Path) -> Iterator[_Stored]:
    with file.open("rb") as stream:
        for schema, channel, message in NonSeekingReader(stream).iter_messages(log_time_order=False):
            kind = schema.name if schema else ""
            yield _Stored(
                _absolute(channel.topic), kind, message.log_time, message.data, _standard_types().deserialize_cdr
            )


def _salvage_sqlite(file: Path) -> Iterator[_Stored]:
    with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as database:
        database.execute("PRAGMA writable_schema = ON")  # or a file shorter than its header says is refused whole
        topics = {number: (name, kind) for number, name, kind in database.execute("SELECT id, name, type FROM topics")}
        for number, recorded_ns, data in database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id"):
            name, kind = topics[number]
            yield _Stored(_absolute(name), kind, recorded_ns, data, _standard_types().deserialize_cdr)

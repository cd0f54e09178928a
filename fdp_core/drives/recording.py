"""The messages of a bag, however it was stored, and as much of them as there is."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import starmap
from pathlib import Path
from typing import Any

from mcap.reader import SeekingReader
from rosbags.highlevel import AnyReader

from fdp_core.drives.salvage import SALVAGE
from fdp_core.drives.stored import Stored, absolute, from_mcap_records, mcap_kind, standard_types
from fdp_core.errors import InputError, first_line
from fdp_core.files import natural_order

_log = logging.getLogger(__name__)


_Part = Callable[[Collection[str]], Iterator[Stored]]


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
            for file in [file for file in files if SALVAGE.keys() & set(file.suffixes)]:
                self._add_file(file)
            if not self.counts:
                raise InputError(f"cannot read the bag {path}: {first_line(error)}") from error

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
        with AnyReader([path], default_typestore=standard_types()) as reader:
            for connection in [connection for connection in reader.connections if connection.msgcount]:
                self._count(absolute(connection.topic), connection.msgtype, connection.msgcount)
        self._parts.append(lambda topics: _read_whole(path, topics))

    def _add_mcap(self, file: Path) -> None:
        """rosbags refuses a whole file for one channel that is not ROS 2's."""
        with file.open("rb") as stream:
            reader = SeekingReader(stream)
            if (summary := reader.get_summary()) and summary.statistics and summary.chunk_indexes:
                counts = Counter[tuple[str, str]]()
                for number, count in summary.statistics.channel_message_counts.items():
                    channel = summary.channels[number]
                    counts[absolute(channel.topic), mcap_kind(summary.schemas.get(channel.schema_id), channel)] += count
                self._parts.append(lambda topics: _read_mcap(file, topics))
            else:  # the index is optional
                counts = Counter((stored.topic, stored.kind) for stored in SALVAGE[".mcap"](file))
                self._parts.append(lambda topics: (each for each in SALVAGE[".mcap"](file) if each.topic in topics))
        for (topic, kind), count in (+counts).items():
            self._count(topic, kind, count)

    def _add_file(self, file: Path) -> None:
        try:
            try:
                self._add_whole(file)
            except Exception:
                if file.suffix != ".mcap":
                    raise
                self._add_mcap(file)
        except Exception as error:
            if (salvage := SALVAGE.get(file.suffix)) is None:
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

    def _until_damage(self, messages: Iterator[Stored], reported: Path | None) -> Iterator[Stored]:
        try:
            yield from messages
        except Exception as error:
            if reported:
                self._warn(f"{reported} is damaged, and was read only up to there: {first_line(error)}")

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            _log.warning("%s", text)


def _read_mcap(file: Path, topics: Collection[str]) -> Iterator[Stored]:
    names = [name for topic in topics for name in (topic, topic.lstrip("/"))]
    with file.open("rb") as stream:
        yield from starmap(from_mcap_records, SeekingReader(stream).iter_messages(names))


def _read_whole(path: Path, topics: Collection[str]) -> Iterator[Stored]:
    with AnyReader([path], default_typestore=standard_types()) as reader:
        connections = [connection for connection in reader.connections if absolute(connection.topic) in topics]
        for connection, recorded_ns, data in reader.messages(connections) if connections else ():
            yield Stored(absolute(connection.topic), connection.msgtype, recorded_ns, data, reader.deserialize)

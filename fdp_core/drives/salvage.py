"""Reading bag files that have no index, from their start. Each reader raises where the damage begins."""

import io
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import starmap
from pathlib import Path
from typing import BinaryIO

from mcap.reader import NonSeekingReader
from rosbags.rosbag1.reader import Header, RecordType, decompressors, read_bytes, read_uint32
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.msg import normalize_msgtype

from fdp_core.drives.stored import Stored, absolute, from_mcap_records, standard_types


def _from_mcap(file: Path) -> Iterator[Stored]:
    with file.open("rb") as stream:
        yield from starmap(from_mcap_records, NonSeekingReader(stream).iter_messages(log_time_order=False))


def _from_sqlite(file: Path) -> Iterator[Stored]:
    with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as database:
        database.execute("PRAGMA writable_schema = ON")  # or a file shorter than its header says is refused whole
        topics = {number: (name, kind) for number, name, kind in database.execute("SELECT id, name, type FROM topics")}
        for number, recorded_ns, data in database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id"):
            name, kind = topics[number]
            yield Stored(absolute(name), kind, recorded_ns, data, standard_types().deserialize_cdr)


def _from_ros1(file: Path) -> Iterator[Stored]:
    types, connections = get_typestore(Stores.EMPTY), {}
    with file.open("rb") as stream:
        stream.readline(16)  # the format's name
        for record, body in _ros1_records(stream, file.stat().st_size):
            operation = record.get_uint8("op")
            if operation == RecordType.CONNECTION:
                about = Header.read(body)
                kind = normalize_msgtype(about.get_string("type"))
                types.register(get_types_from_msg(about.get_string("message_definition"), kind))
                connections[record.get_uint32("conn")] = absolute(record.get_string("topic")), kind
            elif operation == RecordType.MSGDATA:
                topic, kind = connections[record.get_uint32("conn")]
                data = read_bytes(body, read_uint32(body))
                yield Stored(topic, kind, record.get_time("time"), data, types.deserialize_ros1)
            else:
                body.seek(read_uint32(body), io.SEEK_CUR)


def _ros1_records(stream: BinaryIO, size: int) -> Iterator[tuple[Header, BinaryIO]]:
    """Each record's header, and the stream at its body, which the caller has to pass. Chunks give their records."""
    while stream.tell() < size:
        if (record := Header.read(stream)).get_uint8("op") != RecordType.CHUNK:
            yield record, stream
            continue
        length, compression = read_uint32(stream), record.get_string("compression")
        if compression != "none":  # a plain chunk is walked into, since an unfinished one has a length of 0
            chunk = decompressors[compression](read_bytes(stream, length))
            yield from _ros1_records(io.BytesIO(chunk), len(chunk))


SALVAGE: dict[str, Callable[[Path], Iterator[Stored]]] = {
    ".mcap": _from_mcap,
    ".db3": _from_sqlite,
    ".bag": _from_ros1,
    ".active": _from_ros1,  # what `rosbag record` leaves when it is not let finish
}

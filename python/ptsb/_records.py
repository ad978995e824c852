"""The records of a perf.data, whether or not it has a trace."""

from __future__ import annotations

import functools
import json
from collections.abc import Generator, Iterable

from . import _core
from ._selection import Path, a_path
from ._stream import Stream
from ._values import Completeness, Record

_SAMPLE_ID = "pid", "tid", "time", "id", "stream_id", "cpu", "identifier"
_record_types = functools.cache(_core.record_types)


def _read(source: _core.Records, types: list[str]) -> Generator[Record, None, Completeness]:
    while lines := source.read(types):
        for line in lines.splitlines():
            record = json.loads(line)
            fields = record.get("record", {})
            if record["name"] == "SAMPLE":
                record["sample_id"] = {key: fields[key] for key in _SAMPLE_ID if key in fields}
            yield Record(
                record["name"],
                record["offset"],
                record["misc"],
                record["size"],
                fields,
                record.get("sample_id", {}),
                record.get("event"),
                record.get("common_fields", {}) | record.get("fields", {}),
                record.get("error"),
            )
    damage = source.damage()
    return Completeness(not damage, 0, [], [], damage)


def records_of(
    source: _core.Handle | bytes, type: str | Iterable[str] | None, by_time: bool, partial: bool
) -> Stream[Record]:
    types = [name.upper() for name in ([type] if isinstance(type, str) else type or [])]
    if type is not None and not types:
        raise ValueError("type is empty, so it selects nothing")
    for name in types:
        if name not in _record_types():
            raise ValueError(f"no record has the type {name!r}; try {', '.join(_record_types())}")
    return Stream(_read(_core.records(source, by_time), types), partial)


def records(
    path: Path,
    *,
    type: str | Iterable[str] | None = None,
    by_time: bool = False,
    partial: bool = False,
) -> Stream[Record]:
    """The records of any perf.data, in file order or `by_time`. `type` is "MMAP2" or the like."""
    return records_of(a_path(path), type, by_time, partial)

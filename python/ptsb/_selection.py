"""Checks arguments, and puts them in the form that the compiled half takes."""

from __future__ import annotations

import operator
import os
import re
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias, TypedDict

Path: TypeAlias = "str | bytes | os.PathLike[str] | os.PathLike[bytes]"
Names: TypeAlias = "str | bytes | Iterable[str | bytes]"


class Selection(TypedDict, total=False):
    """The keyword arguments that say what to decode. None selects all."""

    pid: int | Iterable[int] | None
    tid: int | Iterable[int] | None
    cpu: int | Iterable[int] | None
    comm: Names | None
    begin: int | None  # nanoseconds, inclusive
    end: int | None
    jobs: int | None  # threads to decode on; by default, one for each core


class Chosen(NamedTuple):
    pids: list[int]
    tids: list[int]
    cpus: list[int]
    comms: list[bytes]
    begin: int | None
    end: int | None
    jobs: int


def number(name: str, value: int, least: int, most: int) -> int:
    try:
        value = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {value}")
    return value


def an_id(name: str, value: int) -> int:
    return number(name, value, -1, 2**31 - 1)


def a_time(name: str, value: int | None) -> int | None:
    return None if value is None else number(name, value, 0, 2**64 - 1)


def a_path(path: Path | None) -> bytes:
    encoded = b"" if path is None else os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError("embedded null byte")
    return encoded


def names(given: Names) -> list[bytes]:
    r"""Each name as bytes. One with \xNN also stands for the bytes that are shown so."""
    found: list[bytes] = []
    for name in [given] if isinstance(given, (str, bytes)) else given:
        if not isinstance(name, (str, bytes)):
            raise TypeError(f"a name must be str or bytes, not {type(name).__name__}")
        text = name.encode(errors="surrogateescape") if isinstance(name, str) else name
        found += {text, re.sub(rb"\\x([89a-f][0-9a-f])", lambda m: bytes([int(m[1], 16)]), text)}
    return found


def _ids(name: str, given: int | Iterable[int] | None) -> list[int]:
    if given is None:
        return []
    return [an_id(name, one) for one in (given if isinstance(given, Iterable) else [given])]


def choose(selection: Selection) -> Chosen:
    for key in selection.keys() - Selection.__annotations__.keys():
        known = ", ".join(Selection.__annotations__)
        raise TypeError(f"unexpected keyword argument {key!r}; a selection has {known}")
    comm = selection.get("comm")
    chosen = Chosen(
        _ids("pid", selection.get("pid")),
        _ids("tid", selection.get("tid")),
        _ids("cpu", selection.get("cpu")),
        [] if comm is None else names(comm),
        a_time("begin", selection.get("begin")),
        a_time("end", selection.get("end")),
        number("jobs", selection.get("jobs") or 0, 0, 1024),
    )
    # The library takes an empty list for all, which a script that computes one does not expect.
    for key, values in zip(("pid", "tid", "cpu", "comm"), chosen[:4]):
        if not values and selection.get(key) is not None:
            raise ValueError(f"{key} is empty, so it selects nothing")
    if chosen.begin is not None and chosen.end is not None and chosen.begin > chosen.end:
        raise ValueError("begin is after end")
    return chosen

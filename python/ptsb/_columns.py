"""Runs and calls as columns."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, ClassVar, Generic, SupportsIndex, TypeVar

from . import _core
from ._values import (
    Block,
    Call,
    Completeness,
    Doubt,
    Event,
    Exit,
    FrameKind,
    Function,
    Gap,
    Location,
    Run,
    Thread,
)

Entry = TypeVar("Entry")


class Table(Generic[Entry]):
    """What the numbers in a column stand for. They hold for all chunks of one stream."""

    def __init__(self, source: _core.Pass, name: str) -> None:
        self._source = source
        self._name = name
        self._entries: dict[int, Entry] = {}

    def __getitem__(self, number: SupportsIndex) -> Entry:
        index = operator.index(number)
        if index not in self._entries:
            try:
                self._entries[index] = self._source.entry(self._name, index)
            except (IndexError, TypeError):
                raise IndexError(f"no column has given {index} for {self._name}") from None
        return self._entries[index]


def _lazy(name: str, doc: str) -> Any:
    return property(lambda chunk: chunk._column(name), doc=doc)


class Chunk:
    """Some rows. Each column is a read-only memoryview, made when it is first asked for.

    `numpy.asarray(column)` takes one without a copy. A column stays valid and unchanged for as long
    as it is kept.
    """

    COLUMNS: ClassVar[tuple[str, ...]] = ()

    def __init__(self, rows: _core.Rows, tables: dict[str, Table[Any]]) -> None:
        self._rows = rows
        self._tables = tables
        self._columns: dict[str, memoryview] = {}

    def __len__(self) -> int:
        return self._rows.count()

    def __repr__(self) -> str:
        flaws = f"{self.uncertain_rows} uncertain, {len(self.gaps)} gaps"
        return f"<{type(self).__name__}: {len(self)} rows, {flaws}>"

    def _column(self, name: str) -> memoryview:
        if name not in self._columns:
            self._columns[name] = self._rows.column(isinstance(self, CallChunk), name)
        # A view of its own, which the caller may release.
        return self._columns[name][:]

    def columns(self) -> dict[str, memoryview]:
        """All columns, by name."""
        return {name: self._column(name) for name in self.COLUMNS}

    @property
    def gaps(self) -> list[tuple[int, Gap]]:
        """Each gap, after the number of rows that come before it."""
        return [(row, item) for row, item in self._rows.marks() if isinstance(item, Gap)]

    @property
    def uncertain_rows(self) -> int:
        """How many rows may be wrong."""
        return self._rows.uncertain()

    @property
    def threads(self) -> Table[Thread]:
        """For the column `thread`."""
        return self._tables["threads"]

    thread: memoryview = _lazy("thread", "uint32: a number in `threads`.")
    pid: memoryview = _lazy("pid", "int32: -1 if the recording does not say.")
    tid: memoryview = _lazy("tid", "int32: -1 if the recording does not say.")


class RunChunk(Chunk):
    """Runs as columns. Iterating gives each as a Run."""

    COLUMNS = tuple(
        "thread pid tid cpu time address instructions size block ending target kernel doubt "
        "after_gap".split()
    )

    cpu: memoryview = _lazy("cpu", "int32: -1 if the recording does not say.")
    time: memoryview = _lazy("time", "uint64: a lower bound in nanoseconds, or 0.")
    address: memoryview = _lazy("address", "uint64: of the first instruction.")
    instructions: memoryview = _lazy("instructions", "uint64: how many the run has.")
    size: memoryview = _lazy("size", "uint32: in bytes.")
    block: memoryview = _lazy("block", "uint32: a number in `blocks`.")
    ending: memoryview = _lazy("ending", "uint8: an Ending.")
    target: memoryview = _lazy("target", "uint64: where the run led; 0 if that is not known.")
    kernel: memoryview = _lazy("kernel", "bool: it ran in the kernel.")
    doubt: memoryview = _lazy("doubt", "uint8: a Doubt. Unless it is 0, the run may be wrong.")
    after_gap: memoryview = _lazy("after_gap", "bool: its thread's flow is missing before it.")

    @property
    def blocks(self) -> Table[Block]:
        """For the column `block`."""
        return self._tables["blocks"]

    def __iter__(self) -> Iterator[Run]:
        columns = zip(
            map(self.threads.__getitem__, self.thread),
            self.cpu,
            self.time,
            self.address,
            map(self.blocks.__getitem__, self.block),
            self.target,
            self.kernel,
            map(list(Doubt).__getitem__, self.doubt),
            self.after_gap,
        )
        return map(Run._make, columns)

    def _with_marks(self) -> Iterator[Run | Event | Gap]:
        runs, done = iter(self), 0
        for row, item in self._rows.marks():
            yield from itertools.islice(runs, row - done)
            yield item
            done = row
        yield from runs


class CallChunk(Chunk):
    """Calls as columns, in the order in which they end. Iterating gives each as a Call."""

    COLUMNS = tuple(
        "thread pid tid function caller site depth begin end instructions off_cpu kind exit "
        "uncertain has_gap".split()
    )

    function: memoryview = _lazy("function", "uint32: a number in `functions`.")
    caller: memoryview = _lazy("caller", "uint32: a number in `callers`.")
    site: memoryview = _lazy("site", "uint32: a number in `sites`.")
    depth: memoryview = _lazy("depth", "uint32: the frames that are known outside it.")
    begin: memoryview = _lazy("begin", "uint64: nanoseconds.")
    end: memoryview = _lazy("end", "uint64: nanoseconds.")
    instructions: memoryview = _lazy("instructions", "uint64: with those of its callees.")
    off_cpu: memoryview = _lazy("off_cpu", "uint64: nanoseconds that it was switched out.")
    kind: memoryview = _lazy("kind", "uint8: a FrameKind.")
    exit: memoryview = _lazy("exit", "uint8: an Exit.")
    uncertain: memoryview = _lazy("uncertain", "bool: it touches flow that has a doubt.")
    has_gap: memoryview = _lazy("has_gap", "bool: it touches a gap.")

    @property
    def functions(self) -> Table[Function]:
        """For the column `function`."""
        return self._tables["functions"]

    @property
    def callers(self) -> Table[Function | None]:
        """For the column `caller`. A function has the same number here as in `functions`."""
        return self._tables["functions"]

    @property
    def sites(self) -> Table[Location | None]:
        """For the column `site`: the instructions that made the calls."""
        return self._tables["sites"]

    def __iter__(self) -> Iterator[Call]:
        columns = zip(
            map(self.threads.__getitem__, self.thread),
            map(self.functions.__getitem__, self.function),
            map(self.callers.__getitem__, self.caller),
            map(self.sites.__getitem__, self.site),
            self.depth,
            self.begin,
            self.end,
            self.instructions,
            self.off_cpu,
            map(list(FrameKind).__getitem__, self.kind),
            map(list(Exit).__getitem__, self.exit),
            self.uncertain,
            self.has_gap,
        )
        return map(Call._make, columns)


def read(
    source: _core.Pass,
    rows: int,
    items_of: Callable[[_core.Rows, dict[str, Table[Any]]], Iterable[Entry]],
) -> Generator[Entry, None, Completeness]:
    names = "threads", "blocks", "functions", "sites"
    tables: dict[str, Table[Any]] = {name: Table(source, name) for name in names}
    while (chunk := source.read(rows)) is not None:
        yield from items_of(chunk, tables)
    return source.completeness()

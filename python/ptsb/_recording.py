"""A recording, and all that can be asked of it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from . import _core
from ._columns import CallChunk, RunChunk, read
from ._records import records_of
from ._selection import Names, Path, Selection, a_path, a_time, an_id, choose, names, number
from ._stream import Stream, accept
from ._values import (
    Call,
    Completeness,
    EdgeCounts,
    Error,
    Event,
    Gap,
    Mapping,
    Profile,
    Record,
    Run,
    Thread,
    ThreadEnd,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

# A chunk of this many runs stays in a core's cache.
_ROWS = 32768
_MOST = 1 << 24
_PROFILE_KEYS = "function", "line", "file", "binary", "thread"


class Recording:
    """An open recording, from `ptsb.open`. It never changes, and threads may share it.

    What decodes takes a Selection as keyword arguments, and starts from the beginning each time.
    It raises IncompleteError for a result with gaps, doubt or damage, unless `partial` is true.
    """

    def __init__(self, handle: _core.Handle) -> None:
        self._handle = handle

    def _start(
        self,
        selection: Selection,
        runs: bool = False,
        events: bool = False,
        calls: bool = False,
        inlined: bool = False,
    ) -> _core.Pass:
        return self._handle.start(choose(selection), runs, events, calls, inlined)

    def threads(self) -> list[Thread]:
        """Every thread that the records name, with its last comm."""
        return self._handle.threads()

    def mappings(
        self, pid: int, time: int | None = None, *, partial: bool = False
    ) -> list[Mapping]:
        """The executable mappings of a process at a time; by default, at the end.

        The kernel's pid is -1. The result is incomplete if any record was lost.
        """
        mappings, lost_records = self._handle.mappings(an_id("pid", pid), a_time("time", time))
        damage = self.damage()
        if lost_records:
            damage.append(Error("records were lost, so mappings may be missing"))
        return accept(mappings, Completeness(not damage, 0, [], [], damage), partial)

    def damage(self) -> list[Error]:
        """What could not be read. If there is any, all results are incomplete."""
        return self._handle.damage()

    def warnings(self) -> list[str]:
        """What to know about the code used so far, such as an unpatched vmlinux."""
        return self._handle.warnings()

    def flow(
        self, *, partial: bool = False, **selection: Unpack[Selection]
    ) -> Stream[Run | Event | Gap]:
        """Runs, events and gaps, in program order for each thread."""
        source = self._start(selection, runs=True, events=True)
        return Stream(read(source, _ROWS, lambda *chunk: RunChunk(*chunk)._with_marks()), partial)

    def runs(self, *, partial: bool = False, **selection: Unpack[Selection]) -> Stream[Run]:
        """The runs alone. Each has its `doubt`, and says whether it comes `after_gap`."""
        return Stream(read(self._start(selection, runs=True), _ROWS, RunChunk), partial)

    def run_columns(
        self, *, rows: int = _ROWS, partial: bool = False, **selection: Unpack[Selection]
    ) -> Stream[RunChunk]:
        """The runs as columns, in chunks of at most `rows`. A chunk may hold only gaps."""
        rows = number("rows", rows, 1, _MOST)
        source = self._start(selection, runs=True)
        return Stream(read(source, rows, lambda *chunk: [RunChunk(*chunk)]), partial)

    def events(self, *, partial: bool = False, **selection: Unpack[Selection]) -> Stream[Event]:
        """The events alone, such as interrupts and PTWRITEs."""

        def events_in(rows: _core.Rows, _: object) -> list[Event]:
            return [item for _, item in rows.marks() if isinstance(item, Event)]

        return Stream(read(self._start(selection, events=True), _ROWS, events_in), partial)

    def gaps(self, **selection: Unpack[Selection]) -> Stream[Gap]:
        """The gaps alone. It never raises IncompleteError."""

        def gaps_in(rows: _core.Rows, _: object) -> list[Gap]:
            return [item for _, item in rows.marks() if isinstance(item, Gap)]

        return Stream(read(self._start(selection), _ROWS, gaps_in), partial=True)

    def completeness(self, **selection: Unpack[Selection]) -> Completeness:
        """Decodes, counts the instructions, and says what is missing or in doubt."""
        source = self._start(selection)
        while source.read(_ROWS) is not None:
            pass
        return source.completeness()

    def calls(
        self, *, inlined: bool = False, partial: bool = False, **selection: Unpack[Selection]
    ) -> Stream[Call]:
        """Each call as it ends, so after its callees. `inlined` adds inlined functions."""
        source = self._start(selection, calls=True, inlined=inlined)
        return Stream(read(source, _ROWS, CallChunk), partial)

    def call_columns(
        self,
        *,
        rows: int = _ROWS,
        inlined: bool = False,
        partial: bool = False,
        **selection: Unpack[Selection],
    ) -> Stream[CallChunk]:
        """The calls as columns, in chunks of at most `rows`. A chunk may hold only gaps."""
        rows = number("rows", rows, 1, _MOST)
        source = self._start(selection, calls=True, inlined=inlined)
        return Stream(read(source, rows, lambda *chunk: [CallChunk(*chunk)]), partial)

    def ends(
        self,
        *,
        steps: int = 20,
        whole_trace: bool = False,
        at: Names = (),
        partial: bool = False,
        **selection: Unpack[Selection],
    ) -> list[ThreadEnd]:
        """What each thread did last, with `steps` calls and instructions, as in `ptsb last`.

        The thread that ran last comes last. Of a large recording only the ends are decoded, unless
        `whole_trace` is true. With `at`, each thread ends at its last call of such a function.
        """
        steps = number("steps", steps, 0, _MOST)
        return accept(*self._handle.ends(choose(selection), steps, whole_trace, names(at)), partial)

    def profile(
        self,
        *,
        by: Literal["function", "line", "file", "binary", "thread"] = "function",
        full_names: bool = False,
        inlined: bool = False,
        focus: Names = (),
        slowest: int = 0,
        partial: bool = False,
        **selection: Unpack[Selection],
    ) -> Profile:
        """Where the instructions and the time went, as in `ptsb profile`.

        Functions that match a name or shell pattern in `focus` get their callers, their callees and
        their `slowest` calls. Without `full_names`, overloads share a row.
        """
        if by not in _PROFILE_KEYS:
            raise ValueError(f"by must be one of {', '.join(_PROFILE_KEYS)}, not {by!r}")
        patterns, slowest = names(focus), number("slowest", slowest, 0, _MOST)
        if by != "function" and (patterns or inlined):
            raise ValueError("focus and inlined need by='function'")
        if slowest and not patterns:
            raise ValueError("slowest needs a focus")
        profile = self._handle.profile(
            choose(selection), _PROFILE_KEYS.index(by), full_names, inlined, patterns, slowest
        )
        return accept(profile, profile.completeness, partial)

    def edge_counts(self, *, partial: bool = False, **selection: Unpack[Selection]) -> EdgeCounts:
        """How often each branch went where. It counts on all cores."""
        counts = EdgeCounts(*self._handle.edges(choose(selection)))
        return accept(counts, counts.completeness, partial)

    def records(
        self,
        *,
        type: str | Iterable[str] | None = None,
        by_time: bool = False,
        partial: bool = False,
    ) -> Stream[Record]:
        """Its perf records, in file order or `by_time`. `type` is "MMAP2" or the like."""
        return records_of(self._handle, type, by_time, partial)


def open(
    path: Path = "perf.data",
    *,
    sysroot: Path | Iterable[Path] | None = None,
    build_id_dir: Path | None = None,
    kcore: Path | None = None,
    vmlinux: Path | None = None,
    core: Path | None = None,
    ignore_build_ids: bool = False,
) -> Recording:
    """Opens a perf.data, "-" for standard input, or a folder with perf.data and sysroot/.

    The other arguments say where to look for code, as the command's options do. It raises Error if
    nothing can be read; a damaged recording opens as far as it goes.
    """
    if sysroot is None:
        roots = []
    elif isinstance(sysroot, (str, bytes, os.PathLike)):
        roots = [a_path(sysroot)]
    else:
        roots = [a_path(root) for root in sysroot]
    return Recording(
        _core.open(
            a_path(path),
            roots,
            a_path(build_id_dir),
            a_path(kcore),
            a_path(vmlinux),
            a_path(core),
            ignore_build_ids,
        )
    )

"""The results. Each is a copy, or keeps its recording open, so none can dangle.

The compiled half fills these classes by position; see src/values.cpp.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from . import _core


class Error(Exception):
    """Something could not be read. `file` and `offset` say where, if that is known."""

    def __init__(self, message: str, file: str = "", offset: int | None = None) -> None:
        super().__init__(message)
        self.file = file
        self.offset = offset


class IncompleteError(Error):
    """A result has gaps, doubt or damage, and `partial=True` was not given.

    `completeness` says why. `result` is what the call would have returned; a stream has given all
    of its items already.
    """

    def __init__(self, completeness: Completeness, result: Any = None) -> None:
        super().__init__(f"{completeness}\nPass partial=True to accept an incomplete result.")
        self.completeness = completeness
        self.result = result

    def __reduce__(self) -> tuple[Any, ...]:
        # A result may hold its recording, which cannot go to another process.
        return IncompleteError, (self.completeness,)


class Doubt(enum.IntEnum):
    """Why flow may be wrong. Only NONE is false."""

    NONE = 0
    THREAD = 1
    CODE = 2
    SIDEBAND_LOST = 3
    MISMATCH = 4
    PARTIAL_TRACE = 5
    DEFERRED_TIP = 6
    ASSUMED_CODE = 7
    GUESSED_RETURN = 8


class Ending(enum.IntEnum):
    """The last instruction of a block. NONE is no branch; a system call is a FAR_CALL."""

    NONE = 0
    CONDITIONAL = 1
    JUMP = 2
    CALL = 3
    INDIRECT_JUMP = 4
    INDIRECT_CALL = 5
    RETURN = 6
    FAR_CALL = 7
    FAR_RETURN = 8
    FAR_JUMP = 9


class FrameKind(enum.IntEnum):
    """How a frame came to be. UNKNOWN stands for any number of frames that a gap hides."""

    CALL = 0
    TAIL_CALL = 1
    SIGNAL = 2
    SYSTEM_CALL = 3
    INTERRUPT = 4
    FOUND = 5
    REVEALED = 6
    UNKNOWN = 7
    STARTED = 8
    RESUMED = 9
    INHERITED = 10
    LAZY_BINDING = 11
    INLINED = 12


class Exit(enum.IntEnum):
    """How a call ended. It is LOST in a gap, or if it still runs when the trace ends."""

    RETURNED = 0
    TAIL_CALL = 1
    UNWOUND = 2
    LOST = 3
    PARKED = 4


class Thread(NamedTuple):
    """A thread, with its name at the time. Ids are -1 where the recording does not say."""

    pid: int
    tid: int
    comm: str
    serial: int  # tells apart threads that had the same tid


class Mapping(NamedTuple):
    """The addresses from `begin` up to `end` hold the file `name`, from `offset` on."""

    pid: int
    begin: int
    end: int
    offset: int
    name: str
    time: int  # when it was mapped


class Function(NamedTuple):
    """A function. Unless it is `named`, its name is made of a file's name and an address."""

    name: str  # demangled
    short_name: str  # without types and parameters
    named: bool


class Symbol(NamedTuple):
    """An offset in a function."""

    function: Function
    offset: int

    def __str__(self) -> str:
        return f"{self.function.name}+{self.offset:#x}"


class SourceLine(NamedTuple):
    """A line of source, from debug information."""

    function: str
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, slots=True)
class CodeFile:
    """What code was read from: `name` as the recording has it, and `path` on this machine."""

    name: str
    path: str
    _code: _core.Code = field(repr=False, compare=False)

    def at(self, offset: int, address: int = 0, pid: int = -1) -> Location:
        """The instruction at an offset in this file. Only JIT code needs the address and pid."""
        return Location(address, self, offset, pid, self._code)


@dataclass(frozen=True, slots=True)
class Location:
    """An instruction, both in memory and in its file. Names are looked up on demand."""

    address: int
    file: CodeFile | None
    offset: int
    pid: int
    _code: _core.Code = field(repr=False, compare=False)

    @property
    def symbol(self) -> Symbol:
        """Its function, and its offset in that."""
        return self._code.symbol(self.address, self.offset, self.pid)

    @property
    def source(self) -> list[SourceLine]:
        """Its line, then each line that it was inlined at. Empty without debug information."""
        return self._code.source(self.address, self.offset, self.pid)

    @property
    def elf_address(self) -> int | None:
        """Its address as objdump and addr2line know it."""
        return self._code.elf_address(self.address, self.offset, self.pid)


class Block(NamedTuple):
    """Straight-line code, wherever it is loaded."""

    file: CodeFile
    offset: int
    code: bytes
    lengths: bytes  # one for each instruction
    ending: Ending
    bits: int  # 16, 32 or 64


class Run(NamedTuple):
    """One execution of a whole block. It may be wrong if it has `doubt`."""

    thread: Thread
    cpu: int
    time: int  # a lower bound in nanoseconds; 0 if the recording has no time
    address: int
    block: Block
    target: int  # where it led; 0 if the trace does not say
    kernel: bool
    doubt: Doubt
    after_gap: bool  # flow of its thread is missing just before it

    @property
    def instructions(self) -> int:
        """How many it has."""
        return len(self.block.lengths)

    @property
    def addresses(self) -> list[int]:
        """The address of each instruction."""
        addresses, address = [], self.address
        for length in self.block.lengths:
            addresses.append(address)
            address += length
        return addresses

    @property
    def symbol(self) -> Symbol:
        """That of its first instruction."""
        return self.location().symbol

    def location(self, index: int = 0) -> Location:
        """One of its instructions. The last, which is the branch, is -1."""
        address = self.addresses[index] if index else self.address
        offset = self.block.offset + address - self.address
        return self.block.file.at(offset, address, self.thread.pid)


class Event(NamedTuple):
    """Something between runs. `kind` is a name such as "interrupt" or "ptwrite"."""

    thread: Thread
    cpu: int
    time: int
    kind: str
    address: int | None
    target: int | None
    value: int
    text: str
    location: Location | None  # of `address`, if no run holds that instruction


class Gap(NamedTuple):
    """Flow that is missing. `cause` is a name such as "file_missing"."""

    thread: Thread
    cpu: int
    time: int
    cause: str
    address: int | None
    file: str
    detail: str
    is_loss: bool  # false for what a snapshot or a selection is meant to leave out
    meaning: str
    remedy: str


class Call(NamedTuple):
    """A call that has ended. Its instructions and its time include those of its callees."""

    thread: Thread
    function: Function
    caller: Function | None
    site: Location | None  # the instruction that made it
    depth: int  # the frames that were known outside it; a REVEALED caller comes later
    begin: int
    end: int
    instructions: int
    off_cpu: int  # nanoseconds
    kind: FrameKind
    exit: Exit
    uncertain: bool  # it touches flow that has a doubt
    has_gap: bool  # it touches a gap, so it may have run more, or have ended earlier

    @property
    def duration(self) -> int:
        """The nanoseconds that it was seen for. `kind` and `exit` say whether that is all."""
        return self.end - self.begin


class Record(NamedTuple):
    """A perf record. `fields` and `sample_id` have the names of `ptsb dump --json`."""

    type: str  # such as "MMAP2"
    offset: int
    misc: int
    size: int
    fields: dict[str, Any]
    sample_id: dict[str, Any]
    event: str | None  # of a sample
    tracepoint: dict[str, Any]  # the fields of a sample's raw data
    error: str | None  # why it could not be parsed


class GapCount(NamedTuple):
    """The gaps that have the same cause and the same file."""

    first: Gap
    gaps: int


class DoubtCount(NamedTuple):
    """The instructions that have one doubt."""

    doubt: Doubt
    instructions: int
    meaning: str


@dataclass(frozen=True, slots=True)
class Completeness:
    """Whether a result is complete, and if not, why. It is true only if it is complete."""

    is_complete: bool
    instructions: int  # certain or not
    gaps: list[GapCount]
    doubts: list[DoubtCount]
    damage: list[Error]

    def __bool__(self) -> bool:
        return self.is_complete

    def __str__(self) -> str:
        if self.is_complete:
            return "the result is complete"
        lines = ["the result is incomplete", *map(str, self.damage)]
        for gap, count in self.gaps:
            where = f" in {gap.file!r}" if gap.file else ""
            if gap.is_loss:
                lines.append(f"{gap.cause}{where} (gaps: {count}): {gap.meaning} {gap.remedy}")
        for doubt, count, meaning in self.doubts:
            lines.append(f"doubt {doubt.name.lower()} (instructions: {count}): {meaning}")
        return "\n  ".join(lines)


class Frame(NamedTuple):
    """A frame of a stack. It may be wrong if it is `uncertain` or `before_gap`."""

    function: Function
    kind: FrameKind
    location: Location | None  # its last instruction: in all but the innermost frame, the call
    entered: int
    uncertain: bool
    before_gap: bool


class Step(NamedTuple):
    """An instruction or a call near the end of a thread's trace."""

    time: int
    cpu: int
    doubt: Doubt
    location: Location | None
    code: bytes  # of an instruction
    callee: Function | None  # of a call
    depth: int  # of the callee; only differences mean anything


class HandledFault(NamedTuple):
    """An interrupt whose signal handler the thread never left."""

    time: int
    handler: Function | None
    frames: int  # of the stack, those that were there before the handler
    target: int
    target_unmapped: bool
    stopped_before: Step | None


class ThreadEnd(NamedTuple):
    """What a thread was doing when its trace ended."""

    thread: Thread
    cpu: int
    time: int
    stack: list[Frame]  # outermost first
    calls: list[Step | Gap]  # oldest first
    instructions: list[Step | Gap]
    ending: Ending  # of the last instruction
    doubt: Doubt
    target: int | None  # where that led
    target_unmapped: bool
    stopped_before: Step | None  # the instruction that a fault or an interrupt kept from running
    gap: Gap | None  # that follows the last instruction
    reaches_entry: bool  # the outermost frame is the start of the thread
    skipped_start: bool  # earlier trace was not decoded, and may hold outer frames
    cycle: list[Function]  # of an endless loop that it never left
    fault: HandledFault | None
    system_call: int | None  # the number of the one that it ended in
    left_cpu: int | None
    exited: int | None
    reaches_exit: bool  # it ran no more code between the end of its trace and its exit
    signal: int  # from a core file; otherwise 0
    fault_address: int | None
    completeness: Completeness  # of all that was decoded


class Cost(NamedTuple):
    """Instructions and nanoseconds. The three times do not overlap."""

    instructions: int
    uncertain: int  # of the instructions
    time: int  # running traced code
    cycles: int
    kernel_time: int
    off_cpu_time: int

    @property
    def duration(self) -> int:
        """All three times."""
        return self.time + self.kernel_time + self.off_cpu_time


class ProfileRow(NamedTuple):
    """A row of a profile. Names that its `by` does not use are empty."""

    function: str
    binary: str
    file: str
    line: int
    thread: Thread
    calls: int
    unsure_calls: int  # apart from `calls`: those that touch a gap or uncertain flow
    own: Cost
    total: Cost  # with all that it called
    p50: int | None  # of the durations of its calls
    p99: int | None
    longest: int | None


class ProfiledCall(NamedTuple):
    """One call, with a profile of its own."""

    thread: Thread
    begin: int
    end: int
    has_ended: bool
    cost: Cost
    functions: list[ProfileRow]


class FunctionProfile(NamedTuple):
    """The details of a function in focus."""

    row: ProfileRow
    callers: list[ProfileRow]
    callees: list[ProfileRow]
    slowest: list[ProfiledCall]
    median: ProfiledCall | None


class Profile(NamedTuple):
    """Where the instructions and the time went."""

    rows: list[ProfileRow]  # most own instructions first
    functions: list[FunctionProfile]
    total: Cost
    time_in_gaps: int
    resolution: int  # the nanoseconds that a duration can be off by; if 0, so are all times
    tells_off_cpu: bool  # if not, kernel_time holds the time off the CPU
    completeness: Completeness


class Edge(NamedTuple):
    """How often a branch went to one place, over all processes."""

    file: CodeFile
    offset: int
    target_file: CodeFile | None
    target_offset: int
    ending: Ending
    certain: int
    uncertain: int


class EdgeCounts(NamedTuple):
    """Edges by file and offset. With gaps, each count is a lower bound."""

    edges: list[Edge]
    completeness: Completeness

"""What each thread executed, from an Intel PT recording by perf.

    recording = ptsb.open("perf.data")
    for call in recording.calls(tid=4242):
        print(call.function.name, call.duration)

A result with gaps or doubt raises IncompleteError, unless `partial=True` is given.
"""

from ._columns import CallChunk, Chunk, RunChunk, Table
from ._core import VERSION as _VERSION
from ._recording import Recording, open
from ._records import records
from ._selection import Selection
from ._stream import Stream
from ._values import (
    Block,
    Call,
    CodeFile,
    Completeness,
    Cost,
    Doubt,
    DoubtCount,
    Edge,
    EdgeCounts,
    Ending,
    Error,
    Event,
    Exit,
    Frame,
    FrameKind,
    Function,
    FunctionProfile,
    Gap,
    GapCount,
    HandledFault,
    IncompleteError,
    Location,
    Mapping,
    Profile,
    ProfileRow,
    ProfiledCall,
    Record,
    Run,
    SourceLine,
    Step,
    Symbol,
    Thread,
    ThreadEnd,
)

__version__ = ".".join(map(str, _VERSION))
__all__ = [
    "Block",
    "Call",
    "CallChunk",
    "Chunk",
    "CodeFile",
    "Completeness",
    "Cost",
    "Doubt",
    "DoubtCount",
    "Edge",
    "EdgeCounts",
    "Ending",
    "Error",
    "Event",
    "Exit",
    "Frame",
    "FrameKind",
    "Function",
    "FunctionProfile",
    "Gap",
    "GapCount",
    "HandledFault",
    "IncompleteError",
    "Location",
    "Mapping",
    "Profile",
    "ProfileRow",
    "ProfiledCall",
    "Record",
    "Recording",
    "Run",
    "RunChunk",
    "Selection",
    "SourceLine",
    "Step",
    "Stream",
    "Symbol",
    "Table",
    "Thread",
    "ThreadEnd",
    "open",
    "records",
]

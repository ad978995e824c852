// The Python that `ptsb gdb` loads into gdb, for what a stub cannot do. No text of a recording is
// ever part of it.
#pragma once

#include <string_view>

namespace ptsb::cli {

inline constexpr std::string_view gdb_script = R"python(
import itertools
import os

import gdb
import gdb.unwinder


class Ptsb(gdb.unwinder.Unwinder):
    """At the end of a history, takes the callers from the trace wherever memory has others."""

    MOST_FRAMES_COMPARED = 1000

    def __init__(self, folder):
        super().__init__("ptsb")
        self.is_open = False
        self.stacks = {}  # asking the stub while unwinding would make gdb drop its frames
        self.levels = []  # of the frames that gdb has asked about, without inlined ones
        self.repairs = {}  # by thread: None, or (frames left to gdb, index into the stack, CFA)
        self.positions = {}
        self.marks = {}
        folders = os.path.join(folder, "debug") + ":" + gdb.parameter("debug-file-directory")
        gdb.set_parameter("debug-file-directory", folders)
        gdb.unwinder.register_unwinder(None, self)

    @staticmethod
    def tid():
        return gdb.selected_thread().ptid[1]

    def ask(self, what):
        reply = gdb.selected_inferior().connection.send_packet("qptsb.%s:%x" % (what, self.tid()))
        return [field for field in reply.decode()[1:].split(";") if field]

    def traced_stack(self):
        self.stacks[self.tid()] = [int(pc, 16) for pc in self.ask("stack")]
        return self.stacks[self.tid()]

    def __call__(self, frame):
        repair = self.repairs.get(self.tid(), (0, 0, None)) if self.is_open else None
        if repair is None:
            return None
        left, first, cfa = repair
        while self.levels and self.levels[-1] >= frame.level():
            self.levels.pop()
        self.levels.append(frame.level())
        index = first + len(self.levels) - 1 - left
        stack = self.stacks.get(self.tid(), [])
        if not first <= index < len(stack) - 1:
            return None
        pointer = frame.read_register("pc").type
        mask = (1 << 8 * pointer.sizeof) - 1

        # No process has memory at the very top, so no variable gets a wrong value there.
        class Id:
            sp = gdb.Value(cfa if cfa and index == first else mask - 0xFFF).cast(pointer)
            pc = gdb.Value(stack[index] & mask).cast(pointer)
            special = gdb.Value(index).cast(pointer)

        info = frame.create_unwind_info(Id)
        info.add_saved_register("pc", gdb.Value(stack[index + 1] & mask).cast(pointer))
        # gdb ends a backtrace cleanly at unreadable memory, but not at an unsaved register.
        if index + 2 == len(stack):
            for name in ("rsp", "rbp") if pointer.sizeof == 8 else ("esp", "ebp"):
                info.add_saved_register(name, gdb.Value(mask - 0x7FF).cast(pointer))
        return info

    def first_wrong_frame(self):
        """The repair for the first frame whose caller, as gdb finds it, is not the trace's."""
        stack = self.traced_stack()[: self.MOST_FRAMES_COMPARED]
        frame, index, last = gdb.newest_frame(), 0, None
        for count in itertools.count():
            while frame and frame.type() in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
                frame = frame.older()
            if index == len(stack):
                return None
            if frame and frame.type() == gdb.SIGTRAMP_FRAME:
                # The next frame has the interrupted instruction, which is no return address.
                frame, last = frame.older(), None
                continue
            if last and (not frame or frame.pc() != stack[index]):
                try:
                    return last + (int(frame.read_register("sp")) if frame else None,)
                except gdb.error:
                    return last + (None,)
            if not frame:
                return None
            if frame.name() == "main" and not frame.older():
                return None
            last, index = (count, index), index + 1
            frame = frame.older()

    def backtrace(self):
        """Without the frames of tail calls, except that of lazy binding, which is no caller."""
        frame, frames = gdb.newest_frame(), []
        for _ in range(self.MOST_FRAMES_COMPARED):
            if not frame:
                return frames
            if frame.type() != gdb.TAILCALL_FRAME or "_dl_runtime_" in (frame.name() or ""):
                frames.append((frame.pc(), frame.name()))
            frame = frame.older()
        return frames[: self.MOST_FRAMES_COMPARED // 2] + [None]

    def settle(self):
        """Without data, goes to the last instruction, where gdb says <unavailable> for it. It stays
        at the end if the stack that gdb works out by replaying is not the trace's."""
        self.traced_stack()
        last = gdb.current_recording().end.number - 1
        if self.tid() in self.repairs or last < 1:
            return
        gdb.invalidate_cached_frames()
        traced = self.backtrace()
        gdb.execute("record goto %d" % last, to_string=True)
        if self.backtrace() != traced:
            gdb.execute("record goto end", to_string=True)

    def on_stop(self, event):
        """Tells of the gaps that a move has crossed, and of doubt where it ends."""
        recording = gdb.current_recording()
        if not self.is_open or not recording or not recording.end:
            return
        tid, end = self.tid(), recording.end.number
        now = recording.replay_position.number if recording.replay_position else end
        low, high = sorted((self.positions.get(tid, end), now))
        self.positions[tid] = now
        if tid not in self.marks:
            fields = (mark.split(",") for mark in self.ask("marks"))
            self.marks[tid] = [(int(a, 16), int(b, 16), text) for a, b, text in fields]
        met = [mark for mark in self.marks[tid] if mark[0] <= high and low <= mark[1]]
        for first, last, text in met[:3] + [m for m in met[3:] if m[0] <= now <= m[1]]:
            text = bytes.fromhex(text).decode("ascii", "backslashreplace")
            if first <= now <= last:
                print("ptsb: here: " + text)
            else:
                print("ptsb: passed: " + text)
        if len(met) > 3:
            print("ptsb: `monitor gaps %d` lists all %d." % (tid, len(met)))
        if now == end:
            self.settle()

    def close(self, event):
        self.is_open = False

    def open(self):
        lead = gdb.selected_thread()
        for thread in gdb.selected_inferior().threads():
            thread.switch()
            self.traced_stack()
            if self.ask("core") == ["1"]:
                self.repairs[self.tid()] = self.first_wrong_frame()
        lead.switch()
        self.is_open = True
        gdb.invalidate_cached_frames()
        gdb.events.stop.connect(self.on_stop)
        gdb.events.exited.connect(self.close)
        gdb.events.connection_removed.connect(self.close)
        # This loads the history, without gdb's warning that a trace with gaps is corrupt.
        gdb.execute("info record", to_string=True)
        self.settle()


ptsb = Ptsb(os.path.dirname(__file__))
)python";

}  // namespace ptsb::cli

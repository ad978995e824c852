import collections
import os
import struct
import unittest

import ptsb
from support import AUX, CHILD, HELLO, PARENT, PROGRAM, Case
from support import all_expected, executed, expected, functions, output, record_headers

try:
    import numpy
except ImportError:
    numpy = None

# From hello.c: fibonacci(5) is 15 calls, and each process makes its own system calls.
CALLS = {"fibonacci": 15, "say": 2, "length": 2, "system_call": 6}


class Flow(Case):
    def test_runs_are_what_the_program_executed(self):
        for jobs in 1, 3:
            self.assertEqual(executed(ptsb.open(HELLO).runs(jobs=jobs)), expected())

    def test_a_path_is_text_or_bytes(self):
        alone = self.hello_without_code()
        for form in str, os.fsencode, lambda path: path:
            for sysroot in form(HELLO / "sysroot"), [self.scratch, form(HELLO / "sysroot")]:
                self.assertEqual(
                    executed(ptsb.open(form(alone), sysroot=sysroot).runs()), expected()
                )

    def test_a_selection_leaves_out_the_rest(self):
        recording = ptsb.open(HELLO)
        for selection in {"tid": CHILD}, {"pid": [CHILD, 7]}:
            self.assertEqual(executed(recording.runs(**selection)), {CHILD: expected()[CHILD]})
        self.assertEqual(executed(recording.runs(comm="hello")), expected())
        self.assertEqual(executed(recording.runs(comm="other")), {})
        self.assertEqual(executed(recording.runs(cpu=5)), {})
        child_exit = next(recording.records(type="EXIT", by_time=True)).fields["time"]
        early = executed(recording.runs(end=child_exit))
        late = executed(recording.runs(begin=child_exit + 1))
        self.assertEqual(list(late), [PARENT])
        self.assertEqual(early[PARENT] + late[PARENT], expected()[PARENT])

    def test_events_lie_between_the_runs(self):
        recording = ptsb.open(HELLO)
        items = list(recording.flow(tid=CHILD))
        before_exits = [
            before.block.code[-2:]
            for before, item in zip(items, items[1:])
            if isinstance(item, ptsb.Event) and item.kind == "disabled"
        ]
        self.assertEqual(before_exits, [b"\x0f\x05"] * 2)  # write and exit
        events = [item for item in items if isinstance(item, ptsb.Event)]
        self.assertEqual(list(recording.events(tid=CHILD)), events)

    def test_threads_and_mappings(self):
        recording = ptsb.open(HELLO)
        threads = {thread[:3] for thread in recording.threads()}
        self.assertEqual(threads, {(PARENT, PARENT, "hello"), (CHILD, CHILD, "hello")})
        (mapping,) = recording.mappings(PARENT)
        self.assertEqual(mapping[:5], (PARENT, 0x400000, 0x401000, 0, "/example/hello"))
        self.assertEqual(recording.mappings(PARENT, time=mapping.time - 1), [])

    def test_names_and_lines_are_those_of_binutils(self):
        runs = ptsb.open(HELLO).runs()
        places = list({run.location(i) for run in runs for i in range(run.instructions)})
        lines = output("addr2line", "-e", PROGRAM, *(hex(place.address) for place in places))
        ranges = functions()
        self.assertEqual({place.address for place in places}, set(all_expected()))
        for place, line in zip(places, lines.splitlines(), strict=True):
            function, offset = place.symbol
            self.assertEqual(ranges[function.name][offset], place.address)
            self.assertEqual(str(place.source[0]), line.split()[0])
            self.assertEqual(place.elf_address, place.address)

    def test_a_name_that_is_not_utf8_can_be_printed_and_selected(self):
        recording = ptsb.open(self.hello_with(lambda d: d.replace(b"\0hello\0", b"\0h\xffllo\0")))
        self.assertEqual({thread.comm for thread in recording.threads()}, {r"h\xffllo"})
        self.assertIn(r"h\xffllo", [r.fields["comm"] for r in recording.records(type="comm")])
        for comm in r"h\xffllo", b"h\xffllo":
            self.assertEqual(executed(recording.runs(comm=comm)), expected())


class Columns(Case):
    def test_chunks_of_any_size_hold_the_same_runs(self):
        for rows in 1, 7, 1000:
            chunks = list(ptsb.open(HELLO).run_columns(rows=rows, tid=PARENT))
            self.assertLessEqual(max(map(len, chunks)), rows)
            column = {
                name: [cell for chunk in chunks for cell in chunk.columns()[name]]
                for name in ptsb.RunChunk.COLUMNS
            }
            left = expected()[PARENT]
            names = "address", "instructions", "size", "target", "ending"
            for address, count, size, target, ending in zip(*map(column.get, names)):
                self.assertEqual(address, left[0])
                self.assertIn(address + size - left[count - 1], range(1, 16))
                left = left[count:]
                self.assertEqual(target, 0 if ending == ptsb.Ending.FAR_CALL else left[0])
            self.assertEqual(left, [])
            self.assertEqual({*column["pid"], *column["tid"]}, {PARENT})
            self.assertFalse(any(column["doubt"] + column["after_gap"] + column["kernel"]))

    def test_chunks_of_any_size_hold_the_same_calls(self):
        for rows in 1, 4, 1000:
            counts = collections.Counter()
            for chunk in ptsb.open(HELLO).call_columns(rows=rows):
                self.assertLessEqual(len(chunk), rows)
                for function, kind in zip(chunk.function, chunk.columns()["kind"]):
                    if kind == ptsb.FrameKind.CALL:
                        counts[chunk.functions[function].name] += 1
            self.assertEqual(counts, CALLS)

    @unittest.skipUnless(numpy, "numpy is not installed")
    def test_numpy_takes_a_column_without_a_copy(self):
        (chunk,) = ptsb.open(HELLO).run_columns()
        first, second = numpy.asarray(chunk.instructions), numpy.asarray(chunk.instructions)
        self.assertTrue(numpy.shares_memory(first, second))
        self.assertEqual(first.sum(), len(all_expected()))
        self.assertEqual(numpy.asarray(chunk.address).dtype, numpy.uint64)


class Analysis(Case):
    def test_calls_know_their_callers(self):
        calls = list(ptsb.open(HELLO).calls(tid=PARENT))
        length = next(call for call in calls if call.function.name == "length")
        self.assertEqual((length.caller.name, length.depth), ("say", 2))
        addresses, ranges = expected()[PARENT], functions()
        self.assertEqual(length.site.address, addresses[addresses.index(ranges["length"][0]) - 1])
        self.assertEqual(length.instructions, sum(one in ranges["length"] for one in addresses))
        self.assertEqual(length.exit, ptsb.Exit.RETURNED)
        start = calls[-1]
        self.assertEqual((start.caller, start.site, start.exit), (None, None, ptsb.Exit.LOST))
        self.assertEqual((start.kind, start.instructions), (ptsb.FrameKind.STARTED, len(addresses)))
        self.assertFalse(any(call.uncertain or call.has_gap for call in calls))

    def test_a_caller_that_a_return_reveals_includes_its_callee(self):
        start = list(ptsb.open(HELLO).calls(tid=CHILD))[-1]
        self.assertEqual((start.function.name, start.kind), ("_start", ptsb.FrameKind.REVEALED))
        self.assertEqual(start.instructions, len(expected()[CHILD]))

    def test_the_profile_counts_each_function(self):
        profile = ptsb.open(HELLO).profile(focus="fib*", slowest=2)
        addresses = all_expected()
        own = {name: sum(one in body for one in addresses) for name, body in functions().items()}
        self.assertEqual({row.function: row.own.instructions for row in profile.rows}, own)
        (fibonacci,) = profile.functions
        self.assertEqual((fibonacci.row.calls, len(fibonacci.slowest)), (CALLS["fibonacci"], 2))
        self.assertEqual({row.function for row in fibonacci.callers}, {"_start", "fibonacci"})
        rows = ptsb.open(HELLO).profile(by="thread").rows
        by_thread = {row.thread.tid: row.own.instructions for row in rows}
        self.assertEqual(by_thread, {tid: len(ran) for tid, ran in expected().items()})

    def test_each_thread_ends_in_exit(self):
        ends = ptsb.open(HELLO).ends(steps=5)
        self.assertEqual([end.thread.tid for end in ends], [CHILD, PARENT])
        for end in ends:
            self.assertEqual([f.function.name for f in end.stack], ["_start", "system_call"])
            last = [step.location.address for step in end.instructions]
            self.assertEqual(last, expected()[end.thread.tid][-5:])
            self.assertEqual((end.ending, end.reaches_exit), (ptsb.Ending.FAR_CALL, True))

    def test_edges_count_the_calls(self):
        counts = collections.Counter()
        for edge in ptsb.open(HELLO).edge_counts().edges:
            if edge.ending == ptsb.Ending.CALL:
                counts[edge.target_file.at(edge.target_offset).symbol.function.name] += edge.certain
        self.assertEqual(counts, CALLS)


class Records(Case):
    def test_each_record_of_the_file_comes(self):
        offsets = [offset for offset, _ in record_headers((HELLO / "perf.data").read_bytes())]
        for records in ptsb.open(HELLO).records(), ptsb.records(HELLO / "perf.data"):
            self.assertEqual([record.offset for record in records], offsets)

    def test_an_address_is_a_number_and_a_name_is_text(self):
        recording = ptsb.open(self.hello_with(lambda d: d.replace(b"\0hello\0", b"\0" b"0x123\0")))
        (mmap,) = recording.records(type="MMAP2")
        self.assertEqual((mmap.fields["addr"], mmap.sample_id["tid"]), (0x400000, PARENT))
        self.assertIn("0x123", [record.fields["comm"] for record in recording.records(type="COMM")])

    def test_a_sample_has_its_event_and_its_ids(self):
        def replace_first_aux(data):
            offset = next(offset for offset, type in record_headers(data) if type == AUX)
            # The identifier, ip, pid, tid, time and cpu of hello's sample type.
            struct.pack_into("<IHHQQIIQQ", data, offset, 9, 2, 48, 1, 0x400123, 7, 8, 99, 1)
            struct.pack_into("<IHHQ", data, offset + 48, 68, 0, 16, 0)
            return data

        (sample,) = ptsb.records(self.hello_with(replace_first_aux) / "perf.data", type="SAMPLE")
        self.assertIn("intel_pt", sample.event)
        self.assertEqual(sample.fields["ip"], 0x400123)
        self.assertEqual([sample.sample_id[key] for key in ("tid", "time", "cpu")], [8, 99, 1])

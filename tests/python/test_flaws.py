import pickle

import ptsb
from support import AUX_PARTIAL, AUX_TRUNCATED, CHILD, HELLO, PARENT, Case, expected

STREAMS = "flow", "runs", "run_columns", "events", "calls", "call_columns"


class Flaws(Case):
    def test_nothing_ends_quietly_without_the_code(self):
        recording = ptsb.open(self.hello_without_code())
        for name in *STREAMS, "ends", "profile", "edge_counts":
            with self.subTest(name):
                with self.assertRaisesRegex(ptsb.IncompleteError, "file_missing.*/example/hello"):
                    list(getattr(recording, name)())
                list(getattr(recording, name)(partial=True))
        self.assertEqual({gap.cause for gap in recording.gaps()}, {"file_missing"})
        self.assertFalse(recording.completeness())

    def test_the_error_holds_the_result_and_can_go_to_another_process(self):
        with self.assertRaises(ptsb.IncompleteError) as raised:
            ptsb.open(self.hello_with_first_aux(AUX_TRUNCATED)).ends(tid=PARENT)
        self.assertEqual([end.thread.tid for end in raised.exception.result], [PARENT])
        self.assertEqual(str(pickle.loads(pickle.dumps(raised.exception))), str(raised.exception))

    def test_a_gap_shows_in_runs_columns_and_calls(self):
        recording = ptsb.open(self.hello_with_first_aux(AUX_TRUNCATED))
        (chunk,) = recording.run_columns(tid=PARENT, partial=True)
        ((row, gap),) = chunk.gaps
        self.assertEqual((gap.cause, gap.thread.tid), ("trace_truncated", PARENT))
        self.assertEqual([at for at, flag in enumerate(chunk.after_gap) if flag], [row])
        self.assertIn(gap, list(recording.flow(partial=True)))
        calls = list(recording.calls(tid=PARENT, partial=True))
        self.assertTrue(any(call.has_gap for call in calls if call.function.name == "_start"))
        self.assertFalse(any(call.has_gap for call in calls if call.function.name == "fibonacci"))

    def test_doubt_shows_in_runs_columns_and_calls(self):
        recording = ptsb.open(self.hello_with_first_aux(AUX_PARTIAL))
        (chunk,) = recording.run_columns(tid=PARENT, partial=True)
        self.assertIs(next(iter(chunk)).doubt, ptsb.Doubt.PARTIAL_TRACE)
        self.assertEqual(chunk.uncertain_rows, sum(map(bool, chunk.doubt)))
        self.assertTrue(next(recording.calls(tid=PARENT)).uncertain)
        with self.assertRaisesRegex(ptsb.IncompleteError, "doubt partial_trace"):
            list(recording.runs())

    def test_a_cut_file_gives_what_it_has(self):
        recording = ptsb.open(self.hello_with(lambda data: data[:1700]))
        self.assertTrue(recording.damage()[0].file.endswith("perf.data"))
        seen = []
        with self.assertRaisesRegex(ptsb.IncompleteError, "perf.data: offset"):
            seen.extend(record.type for record in recording.records())
        self.assertIn("MMAP2", seen)
        self.assertRaises(ptsb.IncompleteError, recording.mappings, PARENT)

    def test_only_a_finished_stream_knows_its_completeness(self):
        runs = ptsb.open(HELLO).runs(tid=CHILD)
        next(runs)
        self.assertRaises(ptsb.Error, lambda: runs.completeness)
        list(runs)
        self.assertEqual(runs.completeness.instructions, len(expected()[CHILD]))
        self.assertEqual(list(runs), [])
        with ptsb.open(HELLO).runs() as runs:
            next(runs)
        self.assertRaises(ptsb.Error, list, runs)

    def test_errors_have_the_librarys_message(self):
        with self.assertRaisesRegex(ptsb.Error, r"no\\xffne: .*No such file"):
            ptsb.open(bytes(self.scratch) + b"/no\xffne")

    def test_wrong_arguments_are_refused(self):
        recording = ptsb.open(HELLO)
        for selection in {"tids": 1}, {"tid": "1000"}, {"begin": 1.5}, {"comm": [5]}:
            self.assertRaises(TypeError, recording.runs, **selection)
        for selection in {"tid": []}, {"tid": 2**32}, {"begin": 2, "end": 1}, {"rows": 0}:
            self.assertRaises(ValueError, recording.run_columns, **selection)
        self.assertRaises(ValueError, recording.profile, by="color")
        self.assertRaises(ValueError, recording.records, type="MMAP3")
        self.assertRaises(ValueError, ptsb.open, f"{HELLO}\0")
        self.assertRaises(IndexError, lambda: next(recording.run_columns()).blocks[10**6])

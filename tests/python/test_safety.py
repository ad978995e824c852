import collections
import concurrent.futures
import copy
import gc
import itertools
import os
import pickle
import signal
import sys
import threading

import ptsb
from support import CHILD, HELLO, Case, all_expected, executed, expected, python


class Lifetimes(Case):
    def test_each_object_outlives_the_others(self):
        uses = {
            "recording": lambda recording: len(recording.threads()) == 2,
            "stream": lambda stream: len(next(stream)) == 3,
            "chunk": lambda chunk: next(iter(chunk)).symbol.function.name == "system_call",
            "column": lambda column: column[0] == expected()[CHILD][0],
            "run": lambda run: run.location().source[0].file == "/example/hello.c",
        }
        for name, use in uses.items():
            kept = {"recording": ptsb.open(HELLO)}
            kept["stream"] = kept["recording"].run_columns(rows=3, tid=CHILD)
            kept["chunk"] = next(kept["stream"])
            kept["column"] = kept["chunk"].address
            kept["run"] = next(iter(kept["chunk"]))
            kept = kept[name]
            gc.collect()
            list(ptsb.open(HELLO).runs())  # reuses what was freed
            self.assertTrue(use(kept), name)

    def test_a_released_column_can_be_had_again(self):
        chunk = next(ptsb.open(HELLO).run_columns(tid=CHILD))
        chunk.address.release()
        self.assertEqual(chunk.address[0], expected()[CHILD][0])

    def test_a_run_can_be_copied_but_not_pickled(self):
        run = next(ptsb.open(HELLO).runs())
        self.assertEqual(copy.deepcopy(run).symbol.function.name, "_start")
        for protocol in 0, pickle.HIGHEST_PROTOCOL:
            self.assertRaises(TypeError, pickle.dumps, run, protocol)

    def test_an_offset_outside_the_file_has_no_name(self):
        file = next(ptsb.open(HELLO).runs()).block.file
        self.assertFalse(file.at(2**64 - 1).symbol.function.named)

    def test_python_exits_while_a_daemon_thread_decodes(self):
        script = """if True:
            import ptsb, sys, threading
            recording, started = ptsb.open(sys.argv[1]), threading.Event()
            def decode():
                while recording.completeness():
                    started.set()
            threading.Thread(target=decode, daemon=True).start()
            started.wait()"""
        ended = python("-c", script, HELLO)
        self.assertEqual((ended.returncode, ended.stderr), (0, ""))

    def test_a_forked_child_starts_streams_of_its_own(self):
        recording = ptsb.open(HELLO)
        chunks = recording.run_columns(rows=1, jobs=2)
        next(chunks)
        if (child := os.fork()) == 0:
            try:
                self.assertRaisesRegex(ptsb.Error, "fork", next, chunks)
                del chunks
                os._exit(executed(recording.runs()) != expected())
            finally:
                os._exit(1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)


class Threads(Case):
    def test_threads_share_one_stream(self):
        chunks = ptsb.open(HELLO).run_columns(rows=1)
        start = threading.Barrier(4)
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1e-6)

        def drain(_):
            start.wait()
            return [address for chunk in chunks for run in chunk for address in run.addresses]

        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            seen = collections.Counter(itertools.chain(*pool.map(drain, range(4))))
        self.assertEqual(seen, collections.Counter(all_expected()))

    def test_another_thread_runs_during_a_call_and_ctrl_c_ends_it(self):
        pipe = self.scratch / "pipe"
        os.mkfifo(pipe)
        self.addCleanup(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def interrupt():
            # This returns once ptsb has the other end, where it then waits for data.
            self.addCleanup(os.close, os.open(pipe, os.O_WRONLY))
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt).start()
        self.assertRaises(KeyboardInterrupt, ptsb.open, pipe)

"""Recordings for the tests, and what is known of them without ptsb."""

import collections
import pathlib
import shutil
import struct
import subprocess
import sys
import tempfile
import unittest

SOURCE = pathlib.Path(__file__).resolve().parents[2]
HELLO = SOURCE / "examples/hello"
PROGRAM = HELLO / "sysroot/example/hello"
PARENT, CHILD = 1000, 1001
AUX, AUX_TRUNCATED, AUX_PARTIAL = 11, 1, 4


def expected(folder=HELLO):
    """The addresses that each thread executed."""
    threads = collections.defaultdict(list)
    for line in (folder / "expected.txt").read_text().splitlines():
        tid, address = line.split()
        threads[int(tid)].append(int(address, 16))
    return dict(threads)


def all_expected():
    return [address for addresses in expected().values() for address in addresses]


def executed(runs):
    threads = collections.defaultdict(list)
    for run in runs:
        threads[run.thread.tid] += run.addresses
    return dict(threads)


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def functions():
    """The addresses of each function, by nm."""
    lines = [line.split() for line in output("nm", "-S", PROGRAM).splitlines()]
    return {
        words[3]: range(int(words[0], 16), int(words[0], 16) + int(words[1], 16))
        for words in lines
        if len(words) == 4
    }


def record_headers(data):
    """The offset and type of each record in a perf.data."""
    offset, size = struct.unpack_from("<QQ", data, 40)
    end = offset + size
    while offset < end:
        type, _, size = struct.unpack_from("<IHH", data, offset)
        yield offset, type
        offset += size + (struct.unpack_from("<Q", data, offset + 8)[0] if type == 71 else 0)


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


class Case(unittest.TestCase):
    def setUp(self):
        self.scratch = pathlib.Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.scratch)

    def hello_with(self, change):
        folder = shutil.copytree(HELLO, self.scratch / "hello")
        (folder / "perf.data").write_bytes(change(bytearray((HELLO / "perf.data").read_bytes())))
        return folder

    def hello_without_code(self):
        return shutil.copy(HELLO / "perf.data", self.scratch)

    def hello_with_first_aux(self, flags):
        """That record covers the parent until it waits for its child."""

        def flag(data):
            offset = next(offset for offset, type in record_headers(data) if type == AUX)
            struct.pack_into("<Q", data, offset + 24, flags)
            return data

        return self.hello_with(flag)

#!/usr/bin/env python3
"""Prints the number of instructions in a recording, and says why it is incomplete.

    count.py perf.data
"""

import sys

import ptsb


def main(path: str = "perf.data") -> int:
    try:
        result = ptsb.open(path).completeness()
    except ptsb.Error as error:
        print(error, file=sys.stderr)
        return 1
    print(result.instructions)
    if result.is_complete:
        return 0
    print(result, file=sys.stderr)
    return 3


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:2]))

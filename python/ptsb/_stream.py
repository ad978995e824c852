"""Iterators that do not end quietly unless all was there."""

from __future__ import annotations

import threading
from collections.abc import Generator, Iterator
from typing import TypeVar

from ._values import Completeness, Error, IncompleteError

Item = TypeVar("Item")


def accept(result: Item, completeness: Completeness, partial: bool) -> Item:
    if not completeness and not partial:
        raise IncompleteError(completeness, result)
    return result


class Stream(Iterator[Item]):
    """One pass over a recording. If several threads share it, each item goes to one of them.

    After the last item it raises IncompleteError if anything was missing or in doubt, unless it
    was made with `partial=True`. Once anything else was raised in it, it always raises Error.
    """

    def __init__(self, items: Generator[Item, None, Completeness], partial: bool) -> None:
        self._items = items
        self._partial = partial
        self._lock = threading.RLock()
        self._completeness: Completeness | None = None

    def __next__(self) -> Item:
        with self._lock:
            try:
                return next(self._items)
            except StopIteration as stop:
                # A generator that was closed, or that has raised, stops with no value.
                if stop.value is not None:
                    self._completeness = stop.value
            except BaseException:
                self._items.close()
                raise
            accept(None, self.completeness, self._partial)
            raise StopIteration

    @property
    def completeness(self) -> Completeness:
        """Whether the items were complete, and if not, why. Ask after the last one."""
        if self._completeness is None:
            raise Error("the stream has not reached its end: it is unfinished, closed or broken")
        return self._completeness

    def close(self) -> None:
        """Stops decoding. Dropping the stream does that too."""
        with self._lock:
            self._items.close()

    def __enter__(self) -> Stream[Item]:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

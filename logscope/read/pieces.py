"""Helpers for streams of byte strings.

Every stage of reading turns one such stream into another, and its result does not depend on where the pieces are cut.
An empty piece says that a live source has nothing more for now: the text stages then release their complete lines
and pass the empty piece on.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np

Pieces = Iterator[bytes]

HEAD_BYTES = 64 << 10  # what a file is recognised by
_FIRST_BLOCK_BYTES, _LAST_BLOCK_BYTES = 16 << 10, 1 << 20


def peek(pieces: Pieces, size: int) -> tuple[bytes, Pieces]:
    """Return the first `size` bytes, and the whole stream."""
    seen: list[bytes] = []
    length = 0
    for piece in pieces:
        seen.append(piece)
        length += len(piece)
        if length >= size or (not piece and any(b"\n" in earlier for earlier in seen)):
            break
    return b"".join(piece[:size] for piece in seen)[:size], chain(_release(seen), pieces)


def _release(held: list[bytes]) -> Pieces:
    held.reverse()
    while held:
        yield held.pop()


def find(data: bytes, needle: bytes, start: int = 0) -> int:
    """Like `bytes.find`, but at the speed of memchr while the needle's first byte is rare."""
    position = start
    misses = 0
    while (position := data.find(needle[0], position)) >= 0 and not data.startswith(needle, position):
        position += 1
        misses += 1
        if misses > 16 + (position - start) // 256:
            return _find_by_blocks(data, needle, position)
    return position


def _find_by_blocks(data: bytes, needle: bytes, position: int) -> int:
    """`bytes.find` is slow for a short needle, so numpy first rules out the blocks that lack its first two bytes."""
    size = _FIRST_BLOCK_BYTES
    while position < len(data):
        block = np.frombuffer(data, dtype=np.uint8)[position : position + size + 1]
        may_hold = size == _FIRST_BLOCK_BYTES or ((block[:-1] == needle[0]) & (block[1:] == needle[1])).any()
        if may_hold and (found := data.find(needle, position, position + size + len(needle))) >= 0:
            return found
        position, size = position + size, min(2 * size, _LAST_BLOCK_BYTES)
    return -1


class Cursor:
    """Reads exact counts of bytes from a stream."""

    def __init__(self, pieces: Pieces) -> None:
        self._pieces = pieces
        self._piece = b""
        self._position = 0

    def take(self, size: int) -> bytes:
        """Return `size` bytes, or fewer at the end of the stream."""
        parts = [self._piece[self._position : self._position + size]]
        self._position += len(parts[0])
        missing = size - len(parts[0])
        while missing and (piece := next(self._pieces, None)) is not None:
            parts.append(piece[:missing])
            self._piece, self._position = piece, len(parts[-1])
            missing -= self._position
        return b"".join(parts)

"""A chunk as compiled code sees it, and finding its lines."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from logscope.scan.compiled.vectors import BLOCK_BYTES, bytes_between, lowest_bit
from logscope.schema.jit import inlined, kernel
from logscope.schema.nulls import Ints

Bytes = NDArray[np.uint8]
WORD_BYTES = 8  # text is compared so many bytes at a time
NEWLINE, RETURN = b"\n\r"
NO_BITS, ONE_BIT, ALL_BITS = np.uint64(0), np.uint64(1), np.uint64(2**64 - 1)


class Chunk(NamedTuple):
    bytes: Bytes
    eights: NDArray[np.uint64]


def chunk_of(data: bytes) -> Chunk:
    # With two items or fewer, numpy would call the array contiguous, and numba would compile everything again.
    data = data.ljust(2 * WORD_BYTES, b"\0")
    return Chunk(np.frombuffer(data, dtype=np.uint8), eights_of(data))


def eights_of(data: bytes) -> NDArray[np.uint64]:
    """Item i is the eight bytes from i on, with no copy. The last seven places have none."""
    return np.ndarray(len(data) - WORD_BYTES + 1, np.uint64, data, strides=(1,))


@inlined
def byte_at(data: Chunk, at: int) -> int:
    # An index without a sign spares numba's test for a negative one.
    return np.int64(data.bytes[np.uint64(at)])  # type: ignore[return-value]


@inlined
def byte_before(data: Chunk, at: int, end: int) -> int:
    """The byte at a position, or -1 from the end on."""
    return byte_at(data, at) if at < end else -1


@inlined
def eight_at(data: Chunk, at: int) -> np.uint64:
    """The eight bytes from a position, as one number. Those past the chunk's end are of no value."""
    if at < len(data.eights):
        return data.eights[np.uint64(at)]  # type: ignore[no-any-return]
    return data.eights[-1] >> np.uint64(8 * min(7, at - len(data.eights) + 1))  # type: ignore[no-any-return]


@inlined
def first_bits(count: int) -> np.uint64:
    """A bit for each of a block's first bytes."""
    return ALL_BITS if count >= BLOCK_BYTES else (ONE_BIT << np.uint64(max(count, 0))) - ONE_BIT


@kernel
def place_breaks(data: Chunk, found: Ints) -> int:
    """Finds the line feeds and carriage returns. Returns how many there are, or -1 if they may not fit."""
    count, whole = 0, len(data.bytes) - len(data.bytes) % BLOCK_BYTES
    for at in range(0, whole, BLOCK_BYTES):
        if count + 2 * BLOCK_BYTES > len(found):
            return -1
        bits = bytes_between(data.bytes, at, NEWLINE, NEWLINE) | bytes_between(data.bytes, at, RETURN, RETURN)
        while True:
            # Written even if there is none, since no processor can predict which blocks have one.
            found[np.uint64(count)] = at + lowest_bit(bits)
            count += bits != NO_BITS
            bits &= bits - ONE_BIT
            if not bits:
                break
    for at in range(whole, len(data.bytes)):
        if byte_at(data, at) == NEWLINE or byte_at(data, at) == RETURN:
            found[np.uint64(count)], count = at, count + 1
    return count

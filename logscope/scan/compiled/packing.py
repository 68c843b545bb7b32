"""The kernels that turn a chunk's records into the event store's packed columns."""

from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from logscope.scan import packed
from logscope.scan.compiled.chunks import WORD_BYTES, Bytes, Chunk, byte_at, eight_at
from logscope.scan.compiled.program import Records, record
from logscope.scan.matches import VALUES
from logscope.schema.jit import inlined, kernel
from logscope.schema.nulls import NULL, Ints

# Where a column comes from: a field of the message, a column of the record's first line, or a column of `places`.
FIELD, HEADER, PLACE, POSITION = range(4)
COLUMN: Final = record("origin", "index", "is_text", "bound")


class Plan(NamedTuple):
    """Kind k has the columns[firsts[k] : firsts[k + 1]]."""

    columns: Records
    firsts: Ints


class Matched(NamedTuple):
    """A chunk's records. Those of kind k are the rows order[bounds[k] : bounds[k + 1]]."""

    lines: Ints
    values: Ints
    first: Ints
    places: tuple[Ints, Ints, Ints]
    order: Ints
    bounds: Ints


class Texts(NamedTuple):
    """An open hash table of a chunk's distinct texts."""

    table: NDArray[np.int32]  # codes plus 1
    spans: Ints
    factor: np.uint64


@kernel
def sort_by_kind(kinds: Ints, order: Ints, bounds: Ints) -> None:
    """`bounds` starts as zeros, two more than there are kinds. Rows with no kind come first."""
    for kind in kinds:
        bounds[np.uint64(max(kind, -1) + 1)] += 1
    total = 0
    for place in range(len(bounds)):
        bounds[place], total = total, total + bounds[place]
    for row in range(len(kinds)):
        place = np.uint64(max(kinds[row], -1) + 1)
        order[np.uint64(bounds[place])] = row
        bounds[place] += 1


@kernel
def pack_columns(
    data: Chunk,
    plan: Plan,
    matched: Matched,
    position: int,
    texts: Texts,
    column: Ints,
    pieces: Ints,
    out: packed.Views,
) -> int:
    """Writes a piece for each column of each kind, with starts from the start of `out`. Returns the count of texts."""
    count = used = 0
    for kind in range(len(plan.firsts) - 1):
        rows = matched.order[matched.bounds[kind] : matched.bounds[kind + 1]]
        own, offsets = column[: len(rows)], column[len(rows) : 2 * len(rows)]
        if not len(rows) or plan.firsts[kind] == plan.firsts[kind + 1]:
            continue
        for at in range(len(rows)):
            offsets[at] = matched.lines[VALUES, np.uint64(matched.first[np.uint64(rows[at])])]
        for place in range(plan.firsts[kind], plan.firsts[kind + 1]):
            planned = plan.columns[place]
            _gather(planned.origin, planned.index, matched, rows, offsets, position, own)
            if planned.is_text:
                count = _number_texts(data, own, texts, count)
            pieces[place, packed.IS_TEXT] = planned.is_text
            used = _pack(own, planned.bound, pieces[place], out, used)
    return count


@kernel
def copy_spans(data: Chunk, spans: Ints, offsets: Ints, text: Bytes) -> None:
    for row in range(len(spans)):
        for at in range(offsets[row + 1] - offsets[row]):
            text[np.uint64(offsets[row] + at)] = byte_at(data, (spans[row] >> 32) + at)


@inlined
def _gather(origin: int, index: int, matched: Matched, rows: Ints, offsets: Ints, position: int, own: Ints) -> None:
    if origin == FIELD:
        for at in range(len(rows)):
            own[at] = matched.values[np.uint64(offsets[at] + index)]
    elif origin == HEADER:
        for at in range(len(rows)):
            own[at] = matched.lines[np.uint64(index), np.uint64(matched.first[np.uint64(rows[at])])]
    elif origin == PLACE:
        whole = matched.places[index]
        for at in range(len(rows)):
            own[at] = whole[np.uint64(rows[at])]
    else:
        for at in range(len(rows)):
            own[at] = rows[at] + position


@inlined
def _pack(values: Ints, bound: int, piece: Ints, out: packed.Views, used: int) -> int:
    """As `packed.pack` does. Returns how much of `out` is used after it."""
    # Less 1, NULL wraps around to the greatest integer, which keeps it out of the least.
    before_low, high, unknown = -NULL - 1, NULL, 0
    for at in range(len(values)):
        value = NULL if bound and np.uint64(values[at]) >= np.uint64(bound) else values[at]
        values[at], before_low, high = value, min(before_low, value - 1), max(high, value)
        unknown |= value == NULL
    low = before_low + 1
    width = _width_for(np.uint64(high - low), unknown) if high != NULL else 0
    piece[packed.ROWS], piece[packed.START], piece[packed.WIDTH] = len(values), used, width
    piece[packed.BASE], piece[packed.HAS_NULLS] = low if width < WORD_BYTES else 0, unknown
    if width == 1:
        _narrow(values, low, out.ones[used:])
    elif width == 2:
        _narrow(values, low, out.twos[used >> 1 :])
    elif width == 4:
        _narrow(values, low, out.fours[used >> 2 :])
    elif width:
        for at in range(len(values)):
            out.eights[np.uint64((used >> 3) + at)] = values[at]
    return used + (width * len(values) + WORD_BYTES - 1 & -WORD_BYTES)


_width_for = inlined(packed.width_for)


@inlined
def _narrow(values: Ints, low: int, out: NDArray[np.unsignedinteger]) -> None:
    for at in range(len(values)):
        out[at] = -1 if values[at] == NULL else values[at] - low


@inlined
def _up_to_eight(data: Chunk, at: int, end: int) -> np.uint64:
    return eight_at(data, at) << np.uint64(8 * max(0, at + WORD_BYTES - end))


@inlined
def _same_text(data: Chunk, start: int, length: int, span: int) -> bool:
    if (span & 0xFFFFFFFF) - (span >> 32) != length:
        return False
    for offset in range(0, length, WORD_BYTES):
        other = _up_to_eight(data, (span >> 32) + offset, (span >> 32) + length)
        if _up_to_eight(data, start + offset, start + length) != other:
            return False
    return True


@inlined
def _number_texts(data: Chunk, spans: Ints, texts: Texts, count: int) -> int:
    """Replaces spans by codes, which count the distinct texts in order of appearance. Returns the new count."""
    mask, code = np.uint64(len(texts.table) - 1), -1
    for row in range(len(spans)):
        if spans[row] == NULL:
            continue
        start, end = spans[row] >> 32, spans[row] & 0xFFFFFFFF
        if code < 0 or not _same_text(data, start, end - start, texts.spans[np.uint64(code)]):
            digest = np.uint64(end - start)
            for at in range(start, end, WORD_BYTES):
                digest = (digest ^ _up_to_eight(data, at, end)) * texts.factor
                digest ^= digest >> np.uint64(32)
            place = (digest * texts.factor >> np.uint64(32)) & mask
            while texts.table[place] and not _same_text(data, start, end - start, texts.spans[texts.table[place] - 1]):
                place = (place + np.uint64(1)) & mask
            code = texts.table[place] - 1
            if code < 0:
                code, count = count, count + 1
                texts.spans[code], texts.table[place] = spans[row], count
        spans[row] = code
    return count

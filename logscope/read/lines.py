"""Cuts a stream into chunks of whole lines."""

from logscope.read.notes import Notes
from logscope.read.pieces import Pieces

_LONG_LINE_BYTES = 1 << 20  # beyond this, a chunk may end at a carriage return


def cap_lines(pieces: Pieces, limit: int, notes: Notes) -> Pieces:
    """Drop whatever runs on for more than `limit` bytes with no line feed or carriage return."""
    length = 0
    for whole in pieces:
        for start in range(0, len(whole) or 1, limit):
            piece = whole[start : start + limit]
            last_feed = piece.rfind(b"\n")
            last_break = max(last_feed, piece.rfind(b"\r", last_feed + 1))
            length_after = len(piece) - last_break - 1 + (length if last_break < 0 else 0)
            if length + len(piece) > limit:
                end = min((found for mark in b"\n\r" if (found := piece.find(mark)) >= 0), default=len(piece))
                if length + end > limit:
                    notes.warn(f"has a line of over {limit / (1 << 20):g} MiB, which was cut to that length")
                    piece = piece[: max(0, limit - length)] + piece[end:]
            length = length_after
            if piece or not whole:
                yield piece


def whole_lines(pieces: Pieces, chunk_bytes: int) -> Pieces:
    """Every chunk but the last ends a line. A piece that is already such a chunk is passed on as it is."""
    held: list[bytes] = []
    size = 0
    unbroken = 0  # bytes held since the last line feed

    def release(keep: int) -> Pieces:
        nonlocal held, size, unbroken
        # What is kept is cut off first if it can be, or else the joined bytes would be copied again.
        last = held.pop() if held else b""
        cut = max(len(last) - keep, 0)
        data, start, end = b"".join([*held, last[:cut]]), 0, size - keep
        held, size, unbroken = [data[end:] + last[cut:]] if keep else [], keep, keep
        while start < end:
            stop = data.find(b"\n", start + chunk_bytes - 1, end) + 1 or end
            yield data[start:stop]
            start = stop

    for piece in pieces:
        if size > unbroken and (not piece or size + len(piece) > chunk_bytes):
            yield from release(unbroken)
        if not piece:
            yield piece
            continue
        held.append(piece)
        size += len(piece)
        line_start = piece.rfind(b"\n") + 1
        unbroken = len(piece) - line_start + (0 if line_start else unbroken)
        # A carriage return at the very end may be the first half of CRLF.
        if unbroken > max(chunk_bytes, _LONG_LINE_BYTES) and (last_return := piece.rfind(b"\r", line_start, -1)) >= 0:
            yield from release(len(piece) - last_return - 1)
        elif size >= chunk_bytes and size > unbroken:
            yield from release(unbroken)
    yield from release(0)


def returns_to_feeds(pieces: Pieces) -> Pieces:
    """For files whose lines end in a carriage return alone."""
    after_return = False
    for piece in pieces:
        text = piece.removeprefix(b"\n") if after_return else piece
        after_return = piece.endswith(b"\r") if piece else after_return
        if text or not piece:
            yield text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

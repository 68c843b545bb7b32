"""Turns UTF-16 and UTF-32 into UTF-8, also where a file changes its encoding on the way."""

import codecs
import re
from itertools import chain

from logscope.read.notes import Notes
from logscope.read.pieces import Pieces, peek

# The longer marks come first: UTF-32 LE's begins with UTF-16 LE's.
_MARKS = {codec: "\ufeff".encode(codec) for codec in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")}
_LETTER = rb"[\t\n\r\x1b -~\xa0-\xfd]"
_UNITS = {"utf-32-le": b"%b\0\0\0", "utf-32-be": b"\0\0\0%b", "utf-16-le": b"%b\0", "utf-16-be": b"\0%b"}
_WIDE_TEXT = {
    codec: re.compile(b"%b%b|(?:%b){4}" % (re.escape(_MARKS[codec]), unit % _LETTER, unit % _LETTER))
    for codec, unit in _UNITS.items()
}
# How far before a run of NULs little-endian text can start, and before its end big-endian text; a mark first.
_LEADS = {"utf-32-le": (2, 1), "utf-16-le": (3, 1), "utf-32-be": (2, 3), "utf-16-be": (3, 1)}
_NULS = re.compile(rb"\0+")
_NO_CONTROLS = re.compile(rb"[\t\n\r\x1b -~\x80-\xff]*")
_NOT_PLAIN = re.compile(r"[^\t\n\r -~]+")
_LOOKBEHIND = 3
_LOOKAHEAD = 64
_GUESS_BYTES = 1024
_UNCOPIED_BYTES = 64 << 10

Switch = tuple[int, str | None]  # where the text in the present encoding ends, and the next encoding, if it is known


def to_utf8(pieces: Pieces, notes: Notes) -> Pieces:
    """Byte order marks become UTF-8's, for a later stage to drop. Bytes that are not text are left alone."""
    head, pieces = peek(pieces, _GUESS_BYTES)
    codec = _first_encoding(head)
    decoder = codecs.getincrementaldecoder(codec)("replace")
    held = b""
    at_line_start = False
    for piece in chain(pieces, [None]):
        if codec == "utf-8" and piece and len(piece) >= _UNCOPIED_BYTES and _ends_in_plain_text(held, piece):
            # Holding back the whole piece, and not only its last bytes, spares copying it twice.
            yield from [held] if held else []
            held = piece
            continue
        data = held + (piece or b"")
        while True:
            if codec == "utf-8":
                end, following = _narrow_extent(data, piece is None, idle=not piece)
                text = data[:end]
            else:
                notes.undid(codec[:6])
                end, following = _wide_extent(data, codec, at_line_start, final=piece is None)
                text = decoder.decode(data[:end]).encode()
            if text:
                at_line_start = text.endswith(b"\n")
                yield text
            data = data[end:]
            if following is None:
                break
            codec, at_line_start = following, False
            decoder = codecs.getincrementaldecoder(codec)("replace")
        held = data
        if piece == b"":
            yield piece


def _ends_in_plain_text(held: bytes, piece: bytes) -> bool:
    return not piece.endswith(b"\n") and b"\0" not in piece and b"\0" not in held[-_LOOKAHEAD:]


def _marked(data: bytes, position: int) -> str | None:
    if data.startswith(codecs.BOM_UTF8, position):
        return "utf-8"
    return next((codec for codec, mark in _MARKS.items() if data.startswith(mark, position)), None)


def _first_encoding(head: bytes) -> str:
    if marked := _marked(head, 0):
        return marked
    if b"\0" not in head or _is_narrow(head, 0, final=False):
        return "utf-8"

    def plain_bytes(codec: str) -> int:
        return len(_NOT_PLAIN.sub("", head.decode(codec, "ignore"))) * len(_MARKS[codec])

    best = max(_MARKS, key=plain_bytes)
    return best if plain_bytes(best) * 2 > len(head) else "utf-8"


def _is_narrow(data: bytes, position: int, *, final: bool) -> bool:
    """Whether UTF-8 starts here. Wide text in a Latin script has NULs, and in other scripts it is rarely UTF-8."""
    run = data[position : position + _LOOKAHEAD].partition(b"\0")[0]
    try:
        codecs.getincrementaldecoder("utf-8")().decode(run)
    except UnicodeDecodeError:
        return False
    ends_the_file = final and position + len(run) == len(data) and run.endswith(b"\n")
    convincing = len(run) == _LOOKAHEAD or (len(run) >= 12 and b" " in run) or ends_the_file
    return convincing and _NO_CONTROLS.fullmatch(run) is not None


def _narrow_extent(data: bytes, final: bool, *, idle: bool) -> Switch:
    end = 0
    while (start := data.find(0, end)) >= 0:
        end = _NULS.match(data, start).end()  # type: ignore[union-attr]
        undecided = len(data) - end < 16 and not final and not (idle and b"\n" in data[end:])
        if undecided:
            return max(0, start - _LOOKBEHIND if end - start <= 4 else end - 4), None
        for codec, leads in _LEADS.items():
            for lead in leads:
                position = (start if codec.endswith("le") else end) - lead
                # "\n\0x\0" is a line's end and then big-endian text, though it reads as little-endian too.
                if position >= 0 and data[position] != 10 and _WIDE_TEXT[codec].match(data, position):
                    return position, codec
    if final:
        return len(data), None
    tail = max(0, len(data) - _LOOKBEHIND)
    return max(tail, data.rfind(b"\n", tail) + 1), None


def _wide_extent(data: bytes, codec: str, at_line_start: bool, *, final: bool) -> Switch:
    """Other text is appended at a line's start, so only those places are examined."""
    newline = "\n".encode(codec)
    width = len(newline)
    suspects = re.compile(re.escape(newline) + rb"(?=[^\0]{2}|\0\0\xfe\xff|(?s:.{0,3})\Z)")
    starts = (match.end() for match in suspects.finditer(data) if match.end() % width == 0)
    for start in chain([0] if at_line_start else [], starts):
        ahead = data[start : start + _LOOKAHEAD]
        if not final and len(ahead) < _LOOKAHEAD and (len(ahead) < 4 or b"\0" not in ahead):
            if newline not in ahead:
                return start, None
        elif (marked := _marked(data, start)) not in (None, codec):
            return start, marked
        elif _is_narrow(data, start, final=final):
            return start, "utf-8"
    return len(data) - len(data) % width, None

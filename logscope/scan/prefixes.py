"""The bytes that a template's lines can start with, by which both engines narrow down the rules to try."""

from collections.abc import Sequence
from typing import Final

from logscope.scan import fields
from logscope.scan.template import OptionalPart, Part
from logscope.scan.timestamps import MONTH_NAMES

_DIGITS: Final = b"0123456789"
_FIRST_BYTES: Final = {"int": b"-" + _DIGITS, **dict.fromkeys(fields.UNITS, _DIGITS), **fields.RUNS}
_MOST_PREFIXES, _MOST_ENDINGS = 300, 50


def possible_starts(parts: Sequence[Part], date_formats: Sequence[str]) -> set[bytes]:
    """Every line that the parts match starts with one of these."""
    if not parts:
        return {b""}
    part, rest = parts[0], parts[1:]
    if isinstance(part, OptionalPart):
        return possible_starts(part.parts, date_formats) | possible_starts(rest, date_formats)
    if words := (part,) if isinstance(part, bytes) else part.choices or fields.CODED_WORDS.get(part.type):
        endings = possible_starts(rest, date_formats) if max(map(len, words)) < 16 else {b""}
        # A long word has narrowed the rules down already, and a field that can start with most bytes does not.
        narrows = (
            len(endings) < (_MOST_ENDINGS if len(words) == 1 else 4) and len(words) * len(endings) <= _MOST_PREFIXES
        )
        return {word + ending for word in words for ending in endings} if narrows else set(words)
    assert not isinstance(part, bytes)
    if part.type == "time":
        literals = "".join(date_format[:1] for date_format in date_formats if date_format[:1] not in "yMd").encode()
        return {bytes([byte]) for byte in _DIGITS + b" " + MONTH_NAMES[::3] + literals}
    return {bytes([byte]) for byte in _FIRST_BYTES.get(part.type, b"")} or {b""}

"""The engine for small input: each template becomes a regular expression. It never imports numba."""

import copy
from array import array
from collections.abc import Callable
from functools import cache, lru_cache, partial

import numpy as np
import regex

from logscope.scan import fields
from logscope.scan.grammar import Grammar, HeadRule, PatternRule
from logscope.scan.lines import find_breaks
from logscope.scan.matches import (
    BODY,
    COLUMNS,
    END,
    HEADER_FIELDS,
    KIND,
    MESSAGE,
    VALUES,
    WRAPPER_FIELDS,
    Matches,
    span,
)
from logscope.scan.prefixes import possible_starts
from logscope.scan.template import Field, OptionalPart, Part, Template
from logscope.scan.timestamps import TimeReader, time_reader
from logscope.schema.errors import LogscopeError
from logscope.schema.nulls import NULL, Ints

PATTERN_TIMEOUT_SECONDS = 1.0
_DISPATCH_BYTES = 6
_DIGITS = rb"\d{1,%d}+(?!\d)" % fields.MAX_DIGITS
_AMOUNT = regex.compile(rb"(\d+)(?:[.,](\d+))? ?(\w+)")
_TAB = ord("\t")


class RegexEngine:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        times = time_reader(grammar.date_formats)
        heads = [
            _Rule(rule.template, WRAPPER_FIELDS if rule.wraps else HEADER_FIELDS, times, head=rule)
            for rule in grammar.heads
        ]
        tags = [_Rule(rule.template, {}, times, head=rule) for rule in grammar.tags]
        events = [_Rule(rule.template, grammar.slots(rule.kind), times, kind=rule.kind) for rule in grammar.events]
        self._heads_starting, self._tags_starting, self._events_starting = map(_by_start, (heads, tags, events))

    def match(self, data: bytes, starts: Ints, ends: Ints) -> Matches:
        narrowed = copy.copy(self)
        narrowed._heads_starting = _found_in(data, self._heads_starting)
        values: list[int] = []
        lines = array("q")
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            lines.extend(narrowed.match_line(data, start, end, values))
        columns = np.frombuffer(lines, dtype=np.int64).reshape(-1, COLUMNS).T.copy()
        return Matches(columns, np.array(values, dtype=np.int64), len(starts))

    def breaks(self, data: bytes) -> Ints:
        return find_breaks(data)

    def count_kinds(self, kinds: Ints) -> Ints:
        return np.bincount(kinds[kinds != NULL], minlength=len(self._grammar.kinds))

    def pack(self, records: object, source: Ints, time: Ints) -> None:
        return None

    def match_line(self, data: bytes, at: int, end: int, values: list[int]) -> list[int]:
        """One row of Matches.lines. The line's fields are appended to `values`."""
        row = [NULL] * COLUMNS
        while end > at and data[end - 1] in b" \t":
            end -= 1
        body = at
        for _ in range(fields.MAX_NESTING):
            if at >= end or data[at] == _TAB:
                break
            at, head = _strip(self._heads_starting(data[at : at + 1]), data, at, end, row)
            if head is None or not head.wraps:
                break
            body = at
        row[BODY], row[MESSAGE], row[END] = body, at, end
        if at < end and data[at] != _TAB:
            self._match_event(data, at, end, row, values)
        return row

    def kind_of(self, line: bytes) -> str | None:
        """The kind of one line, by template or else by pattern."""
        row = self.match_line(line, 0, len(line), [])
        kind = row[KIND]
        for rule in self._grammar.patterns if kind == NULL else ():
            if (
                rule.contains.encode() in line
                and match_pattern(self._grammar, rule, line, row[MESSAGE], row[END]) is not None
            ):
                return self._grammar.kinds[rule.kind].name
        return None if kind == NULL else self._grammar.kinds[kind].name

    def heads_of(self, line: bytes) -> list[tuple[HeadRule, int]]:
        """The wrappers and the layout of a line, outermost first, each with the position after it."""
        heads: list[tuple[HeadRule, int]] = []
        at = 0
        while len(heads) < fields.MAX_NESTING and (not heads or heads[-1][0].wraps):
            at, head = _strip(self._heads_starting(line[at : at + 1]), line, at, len(line), [NULL] * COLUMNS)
            if head is None:
                break
            heads.append((head, at))
        return heads

    def kind_at(self, line: bytes, at: int) -> int:
        """The kind of the message that starts at a position, or NULL."""
        row = [NULL] * COLUMNS
        self._match_event(line, at, len(line), row, [])
        return row[KIND]

    def _match_event(self, data: bytes, at: int, end: int, row: list[int], values: list[int]) -> None:
        for _ in range(fields.MAX_NESTING):
            if not (tags := self._tags_starting(data[at : at + 1])):
                break
            at, tag = _strip(tags, data, at, end, row)
            if at == end:
                return
            if tag is None:
                break
        for rule in self._events_starting(data[at : min(at + _DISPATCH_BYTES, end)]):
            if data.startswith(rule.prefixes, at, end) and (match := rule.match(data, at, end)):
                slots = [NULL] * len(rule.slots)
                rule.capture(match, slots)
                row[KIND], row[VALUES] = rule.kind, len(values)
                values += slots
                return


def match_pattern(grammar: Grammar, rule: PatternRule, data: bytes, at: int, end: int) -> list[int] | None:
    """The slots of a pattern's kind, if the pattern is found in `data[at:end]`."""
    name = grammar.kinds[rule.kind].name
    try:
        match = rule.compiled.search(data[at:end], timeout=PATTERN_TIMEOUT_SECONDS)
    except regex.error as error:
        raise LogscopeError(f"The pattern of {name!r} is not a valid regular expression: {error}.") from error
    except TimeoutError as error:
        raise LogscopeError(f"The pattern of {name!r} took over {PATTERN_TIMEOUT_SECONDS:g} s on one line.") from error
    if match is None:
        return None
    slots = dict.fromkeys(grammar.kinds[rule.kind].fields, NULL)
    for field, field_type in rule.types.items():
        text = match[field]
        if text is not None and (field_type == "text" or _value_pattern(field_type).fullmatch(text)):
            convert = _converter(field_type)
            slots[field] = convert(text) if convert else span(at + match.start(field), at + match.end(field))
    return list(slots.values())


class _Rule:
    """One template. Its expression is compiled on first use, as most are never needed."""

    def __init__(
        self,
        template: Template,
        slots: dict[str, int],
        times: TimeReader,
        kind: int = NULL,
        head: HeadRule | None = None,
    ) -> None:
        self.kind, self.head, self.slots, self.prefixes = kind, head, slots, template.prefixes()
        if b"" in self.prefixes:
            self.prefixes = tuple(possible_starts(template.parts, times.date_formats))
        self._template, self._times = template, times
        self._captures = [(slots[str(field.name)], field.type, _converter(field.type)) for field in template.fields()]
        # Compiling takes milliseconds, so it waits for a line that has the template's literals.
        self._required = [part for part in template.parts if isinstance(part, bytes)]
        self._required += [b":" for part in template.parts if isinstance(part, Field) and part.type == "time"]
        self._required.sort(key=len, reverse=True)
        self._choices = [part.choices for part in template.parts if isinstance(part, Field) and part.choices]
        self._pattern: regex.Pattern[bytes] | None = None

    def may_be_in(self, data: bytes, at: int, end: int) -> bool:
        for literal in self._required:
            if data.find(literal, at, end) < 0:
                return False
        return all(any(data.find(word, at, end) >= 0 for word in words) for words in self._choices)

    def match(self, data: bytes, at: int, end: int) -> "regex.Match[bytes] | None":
        if self._pattern is None:
            if not self.may_be_in(data, at, end):
                return None
            self._pattern = _compile(self._template, self._times, whole_line=self.kind != NULL)
        return self._pattern.match(data, at, end, False)  # too brief to be worth letting go of the GIL

    def capture(self, match: "regex.Match[bytes]", slots: list[int]) -> None:
        data = match.string
        for (slot, field_type, convert), (start, end) in zip(self._captures, match.regs[1:], strict=True):
            if start < 0:
                continue
            if convert:
                slots[slot] = convert(data[start:end])
            elif field_type == "time":
                slots[slot], slots[slot + 1] = _read_time(self._times, data[start:end])
            else:
                slots[slot] = start << 32 | end


def _strip(rules: list[_Rule], data: bytes, at: int, end: int, row: list[int]) -> tuple[int, HeadRule | None]:
    """The position after the first of the rules that matches, and that rule. Its fields go into the row."""
    for rule in rules:
        if match := rule.match(data, at, end):
            rule.capture(match, row)
            return match.end(), rule.head
    return at, None


def _by_start(rules: list[_Rule]) -> Callable[[bytes], list[_Rule]]:
    """Gives the rules that can match a text that starts with some bytes."""

    firsts = [{prefix[:1] for prefix in rule.prefixes} for rule in rules]

    @lru_cache(maxsize=4096)
    def starting(start: bytes) -> list[_Rule]:
        if len(start) <= 1:
            return [rule for rule, own in zip(rules, firsts, strict=True) if start in own or b"" in own]
        possible = starting(start[:1])
        return [rule for rule in possible if start.startswith(tuple(one[: len(start)] for one in rule.prefixes))]

    return starting


def _found_in(data: bytes, starting: Callable[[bytes], list[_Rule]]) -> Callable[[bytes], list[_Rule]]:
    """Leaves out the rules whose literals are nowhere in a chunk, such as most wrappers."""
    is_possible = cache(lambda rule: rule.may_be_in(data, 0, len(data)))
    return cache(lambda start: list(filter(is_possible, starting(start))))


@lru_cache(maxsize=256)
def _read_time(times: TimeReader, text: bytes) -> tuple[int, int]:
    time, zone = times.read(text)
    return time, NULL if zone is None else zone


@cache
def _converter(field_type: str) -> Callable[[bytes], int] | None:
    if field_type in fields.UNITS:
        return lru_cache(maxsize=4096)(partial(_read_amount, fields.UNITS[field_type]))
    if field_type in fields.CODED_WORDS:
        return fields.CODED_WORDS[field_type].__getitem__
    return int if field_type == "int" else None


def _read_amount(units: dict[bytes, int], text: bytes) -> int:
    match = _AMOUNT.match(text)
    assert match is not None
    millionths = (match[2] or b"")[: fields.FRACTION_DIGITS].ljust(fields.FRACTION_DIGITS, b"0")
    value = fields.amount(int(match[1]), int(millionths), units[match[3]])
    return NULL if value is None else value


@cache
def _value_pattern(field_type: str) -> "regex.Pattern[bytes]":
    return regex.compile(_field_pattern(Field(None, field_type)))


@cache
def _compile(template: Template, times: TimeReader, *, whole_line: bool) -> "regex.Pattern[bytes]":
    """Every part is possessive. A text field and the parts up to the next one form one atomic group."""
    lazy_run = rb".*?" if whole_line else rb".{0,%d}?" % fields.MAX_HEADER_TEXT
    special = {
        "text": lazy_run,
        "phrase": b"(?=[A-Za-z])[^:]" + lazy_run[1:],
        "time": times.pattern,
        "gap": rb"(?> |\Z)",
    }

    def pattern_of(part: Part) -> bytes:
        if isinstance(part, bytes):
            return regex.escape(part)
        if isinstance(part, OptionalPart):
            return b"(?:%b)?+" % b"".join(map(pattern_of, part.parts))
        body = special.get(part.type) or _field_pattern(part)
        group = b"(%b)" % body if part.name else body
        return b")(?>" + group if part.type in fields.LAZY_TYPES else group

    body = b"".join(map(pattern_of, template.parts))
    return regex.compile(b"(?s)(?>%b%b)" % (body, rb"\Z" if whole_line else b""))


def _one_of(words: dict[bytes, int] | tuple[bytes, ...]) -> bytes:
    return b"(?>%b)" % b"|".join(regex.escape(word) for word in fields.longest_first(words))


@cache
def _byte_class(allowed: bytes) -> bytes:
    firsts = [byte for byte in sorted(allowed) if byte == 0 or byte - 1 not in allowed]
    lasts = [byte for byte in sorted(allowed) if byte == 255 or byte + 1 not in allowed]
    return b"[%b]" % b"".join(rb"\x%02x-\x%02x" % pair for pair in zip(firsts, lasts, strict=True))


def _field_pattern(field: Field) -> bytes:
    if field.type in fields.RUNS:
        return b"%b{1,%d}+" % (_byte_class(fields.RUNS[field.type]), fields.MAX_RUN)
    if field.type in fields.UNITS:
        return rb"%b(?:[.,]%b)?+ ?+%b(?![A-Za-z])" % (_DIGITS, _DIGITS, _one_of(fields.UNITS[field.type]))
    if field.type == "float":
        digits = rb"\d{1,%d}+" % fields.MAX_RUN
        number = rb"%b(?:[.,]%b)?+(?:[eE][+-]?+%b)?+" % (digits, digits, digits)
        return rb"[+-]?+(?>%b|%b)" % (number, _one_of(fields.FLOAT_WORDS))
    if field.type == "int":
        return rb"-?+" + _DIGITS
    return rb".*+" if field.type == "rest" else _one_of(fields.CODED_WORDS.get(field.type) or field.choices)

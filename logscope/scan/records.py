"""A chunk's lines, matched and grouped into records: a first line and the lines that continue it."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logscope.scan.fields import WARN
from logscope.scan.grammar import Grammar
from logscope.scan.lines import Lines, split_lines
from logscope.scan.matches import BODY, END, KIND, LEVEL, LOGGER, MESSAGE, RANK, STREAM, VALUES, Matches
from logscope.scan.packed import PackedKind
from logscope.scan.regex_engine import match_pattern
from logscope.scan.strings import Arrow, as_ints, as_mask, gather, gather_spans
from logscope.schema.nulls import NULL, Ints, Mask

# A record that starts after a progress bar, a shell prompt or a line that was cut off.
_MID_LINE_START = (
    r"(?:(?:19|20)\d\d|\d\d)[/-]\d\d[/-]\d\d[ T]\d\d:\d\d:\d\d\S* +(?:INFO|WARN|ERROR|FATAL|DEBUG)|End of LogType:"
    r"|Traceback \(most recent call last\):$|Exception in thread \""
)
# tqdm ends no line, so whatever is printed next follows its bar.
_BEFORE_OUTPUT_AFTER_BAR = r"^(?P<bar>.*?\[[\d:]+[<,][^\]]*\] *)[^ \]]"
# "INFO loss: 0.41" looks like the message "0.41" of a logger named loss.
_FALSE_LOGGER = (
    r"(?i)^(?:[\w.-]*(?:loss|acc|accuracy)|epoch|step|global_step|iter|iteration|batch|lr): +[-+\[]?(?:\d|nan|inf)"
    r"|^(?:train|training|val|valid|validation|eval|evaluation|test): .*loss"
)
_FALSE_LOGGER_NAME = re.compile(rb"(?i)loss|acc|epoch|step|iter|batch|^lr|train|val|test")  # a quicker first test
# The end of a line that says a traceback follows.
_ANNOUNCES_TRACE = (b"Exception:", b"Error:", b"occurred:", b"following exception:", b"below.", b"Exception in worker:")


class Engine(Protocol):
    def breaks(self, data: bytes) -> Ints:
        """Where the line feeds and carriage returns are."""

    def match(self, data: bytes, starts: Ints, ends: Ints) -> Matches:
        """Matches the lines `data[starts[i]:ends[i]]`, each on its own."""

    def sort_by_kind(self, kinds: Ints) -> tuple[Ints, Ints]:
        """The stable order of the rows, those with no kind first, and where each kind starts in it."""

    def pack(self, records: "Records", position: int) -> tuple[list[PackedKind], Arrow]:
        """The events of those kinds that it can pack for the store by itself, and their distinct texts."""


@dataclass
class Records:
    """Row i is the record whose lines are `matches.lines[first[i] : first[i] + length[i]]`."""

    data: bytes
    grammar: Grammar
    engine: Engine
    matches: Matches
    first: Ints
    length: Ints
    line: Ints
    newlines: int
    numbers: Ints  # of every line, within the chunk
    by_kind: tuple[Ints, Ints] = field(init=False)
    # Set by the scanner, since they depend on the chunks before this one.
    time: Ints = field(init=False)
    source: Ints = field(init=False)

    def __post_init__(self) -> None:
        self._is_line_by_line = len(self) == self.matches.count and bool((self.first[1:] > self.first[:-1]).all())
        self.by_kind = self.engine.sort_by_kind(self.kind)

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def kind(self) -> Ints:
        return self.header(KIND)

    @cached_property
    def level(self) -> Ints:
        return self.header(LEVEL)

    @cached_property
    def rows_by_kind(self) -> dict[int, Ints]:
        order, bounds = self.by_kind
        return {int(kind): order[bounds[kind] : bounds[kind + 1]] for kind in np.flatnonzero(np.diff(bounds))}

    def header(self, column: int, rows: Ints | slice = slice(None)) -> Ints:
        whole = self.matches.lines[:, column]
        return whole[rows] if self._is_line_by_line else whole.take(self.first[rows])

    def header_text(self, column: int, rows: Ints | slice = slice(None)) -> Arrow:
        return gather_spans(self.data, self.header(column, rows))

    def kind_names(self, rows: Ints) -> Arrow:
        names = pa.array([*(kind.name for kind in self.grammar.kinds), "other"], pa.large_string())
        return names.take(np.where(self.kind[rows] == NULL, len(names) - 1, self.kind[rows]))

    def fields(self, kind: int, rows: Ints) -> dict[str, Arrow]:
        """Each field of these records, which are all of one kind: integers as numpy arrays, the rest as binary."""
        offsets = self.header(VALUES, rows)
        columns: dict[str, Arrow] = {}
        for slot, (name, storage) in enumerate(self.grammar.kinds[kind].fields.items()):
            values = self.matches.values[slot:].take(offsets)
            columns[name] = values if storage == "int" else gather_spans(self.data, values)
        return columns

    def first_lines(self, rows: Ints) -> Arrow:
        return gather(self.data, self.header(MESSAGE, rows), self.header(END, rows))

    def continuations(self, rows: Ints) -> Arrow:
        """The lines after the first, without their wrappers, or null."""
        return self._joined(self.first[rows] + 1, self.length[rows] - 1)

    def messages(self, rows: Ints) -> Arrow:
        return self._joined(self.first[rows], self.length[rows])

    def line_offsets(self, rows: Ints) -> Arrow:
        """How far each line of a record is from its first, as "0,0,3"; null where they simply follow each other."""
        texts: list[bytes | None] = [None] * len(rows)
        first, length = self.first[rows], self.length[rows]
        for place in np.flatnonzero(self.numbers[first + length - 1] - self.numbers[first] != length - 1).tolist():
            numbers = self.numbers[first[place] : first[place] + length[place]]
            texts[place] = ",".join(map(str, (numbers - numbers[0]).tolist())).encode()
        return pa.array(texts, pa.large_binary())

    def _joined(self, first: Ints, length: Ints) -> Arrow:
        if (length == 1).all():
            return gather(self.data, self.matches.lines[first, MESSAGE], self.matches.lines[first, END])
        offsets = np.append(0, np.cumsum(length))
        lines = np.repeat(first - offsets[:-1], length) + np.arange(offsets[-1])
        texts = gather(self.data, self.matches.lines[lines, MESSAGE], self.matches.lines[lines, END])
        grouped = pa.LargeListArray.from_arrays(offsets, texts, mask=pa.array(length == 0))
        return pc.binary_join(grouped, pa.scalar(b"\n", pa.large_binary()))


def scan_chunk(data: bytes, grammar: Grammar, engine: Engine) -> Records:
    """Needs nothing from other chunks, so chunks can be scanned in parallel."""
    lines = split_lines(data, engine.breaks)
    matches = engine.match(data, lines.starts, lines.ends)
    if cut := _cut_before_mid_line_records(data, grammar, lines, matches):
        lines, matches = cut, engine.match(data, cut.starts, cut.ends)
    _apply_patterns(data, grammar, matches)
    lanes = _lanes(data, matches)
    order = None if lanes is None else np.argsort(lanes, kind="stable")
    if lanes is not None and order is not None:
        matches, lanes = Matches(matches.columns.take(order, axis=1), matches.values, len(order)), lanes[order]
    first, length = _group(data, grammar, matches.lines, lanes)
    if order is None:
        line = lines.numbers if len(first) == matches.count else lines.numbers[first]
        return Records(data, grammar, engine, matches, first, length, line, lines.newlines, lines.numbers)
    in_file_order = np.argsort(order[first])
    first, length = first[in_file_order], length[in_file_order]
    numbers = lines.numbers[order]
    return Records(data, grammar, engine, matches, first, length, numbers[first], lines.newlines, numbers)


def _unindented(data: bytes, lines: Ints, rows: Ints) -> Mask:
    """Whether each line has a message that starts with no tab or space."""
    starts = lines[rows, MESSAGE]
    filled = starts < lines[rows, END]
    first_bytes = np.frombuffer(data, dtype=np.uint8)[np.where(filled, starts, 0)]
    return np.asarray(filled & (first_bytes != ord(" ")) & (first_bytes != ord("\t")))


def _cut_before_mid_line_records(data: bytes, grammar: Grammar, lines: Lines, matches: Matches) -> Lines | None:
    kinds = matches.lines[:, KIND]
    rows = np.flatnonzero(grammar.is_bar.take(kinds, mode="clip") | (kinds == NULL))
    rows = rows[(kinds[rows] != NULL) | _unindented(data, matches.lines, rows)]
    if not len(rows):
        return None
    starts = matches.lines[rows, MESSAGE]
    texts = gather(data, starts, matches.lines[rows, END])
    found = as_ints(pc.find_substring_regex(texts, _MID_LINE_START))
    # "PythonException: Traceback ..." quotes a traceback; only after a bar or a prompt does one start.
    before = np.frombuffer(data, dtype=np.uint8)[np.maximum(starts + found - 1, 0)]
    starts_record = (found >= 0) & (starts + found > matches.lines[rows, BODY])
    if (doubtful := starts_record & (before != ord("]"))).any():
        starts_record[doubtful] = as_mask(
            pc.match_substring_regex(texts.filter(doubtful), r"\d:\d\d:\d\d|End of LogType")
        )
    if len(bars := np.flatnonzero(kinds[rows] == grammar.kind_ids["tqdm_progress"])):
        bar_ends = as_ints(
            pc.binary_length(pc.struct_field(pc.extract_regex(texts.take(bars), _BEFORE_OUTPUT_AFTER_BAR), 0))
        )
        found[bars[bar_ends > 0]], starts_record[bars[bar_ends > 0]] = bar_ends[bar_ends > 0], True
    return lines.split_at(rows[starts_record], (starts + found)[starts_record]) if starts_record.any() else None


def _apply_patterns(data: bytes, grammar: Grammar, matches: Matches) -> None:
    lines = matches.lines
    rows = np.flatnonzero(lines[:, KIND] == NULL)
    rows = rows[lines[rows, MESSAGE] < lines[rows, END]]
    if not len(rows):
        return
    _undo_false_loggers(data, lines, rows)
    texts = gather(data, lines[rows, MESSAGE], lines[rows, END])
    # One pass finds the few lines that any pattern could want.
    wanted = as_mask(pc.match_substring_regex(texts, grammar.pattern_literals))
    rows, texts = rows[wanted], texts.filter(wanted)
    no_tab = np.frombuffer(data, dtype=np.uint8)[lines[rows, MESSAGE]] != ord("\t")
    added: list[int] = []
    for rule in grammar.patterns if len(rows) else ():
        # A tab starts a continuation line, but programs also indent their metrics with one.
        allowed = (no_tab | (grammar.kinds[rule.kind].role == "metric")) & (lines[rows, KIND] == NULL)
        for row in rows[allowed & as_mask(pc.match_substring(texts, rule.contains))].tolist():
            slots = match_pattern(grammar, rule, data, int(lines[row, MESSAGE]), int(lines[row, END]))
            if slots is not None:
                lines[row, KIND], lines[row, VALUES] = rule.kind, len(matches.values) + len(added)
                added += slots
    if added:
        matches.values = np.append(matches.values, np.array(added, dtype=np.int64))


def _undo_false_loggers(data: bytes, lines: Ints, rows: Ints) -> None:
    rows = rows[lines[rows, LOGGER] != NULL]
    rows = rows[(lines[rows, LOGGER] & 0xFFFFFFFF) + len(": ") == lines[rows, MESSAGE]]
    loggers = gather_spans(data, lines[rows, LOGGER]).dictionary_encode()
    suspects = np.array([bool(_FALSE_LOGGER_NAME.search(name)) for name in loggers.dictionary.to_pylist()], np.bool_)
    if not len(rows := rows[suspects[as_ints(loggers.indices)]]):
        return
    starts = lines[rows, LOGGER] >> 32
    false = as_mask(pc.match_substring_regex(gather(data, starts, lines[rows, END]), _FALSE_LOGGER))
    lines[rows[false], MESSAGE], lines[rows[false], LOGGER] = starts[false], NULL


def _lanes(data: bytes, matches: Matches) -> Ints | None:
    """A number for each stream and rank, whose lines may be interleaved with the others'."""
    streams, ranks = matches.lines[:, STREAM], matches.lines[:, RANK]
    if not len(streams) or (streams.max() == NULL and ranks.max() == NULL):
        return None
    stream_codes = np.maximum(as_ints(gather_spans(data, streams).dictionary_encode().indices), -1)
    return np.asarray(stream_codes * len(ranks) + np.unique(ranks, return_inverse=True)[1])


def _group(data: bytes, grammar: Grammar, lines: Ints, lanes: Ints | None) -> tuple[Ints, Ints]:
    """A record starts at each header or known message. After a complete message, so does other output."""
    kinds, message = lines[:, KIND], lines[:, MESSAGE]
    starts = (message > lines[:, BODY]) | (kinds != NULL)
    if starts.all():
        return np.arange(len(lines)), np.ones(len(lines), dtype=np.int64)
    filled = np.flatnonzero(starts | (message < lines[:, END]))
    opens_lane = np.ones(len(filled), dtype=np.bool_)
    opens_lane[1:] = False if lanes is None else np.diff(lanes[filled]) != 0
    for place in np.flatnonzero((kinds[filled] == grammar.kind_ids["python_traceback"]) & ~opens_lane).tolist():
        row, previous = filled[place], lines[filled[place - 1]]
        if message[row] == lines[row, BODY] and data.endswith(_ANNOUNCES_TRACE, previous[MESSAGE], previous[END]):
            starts[row] = False
    starts[filled[opens_lane]] = True

    multiline = np.array([kind.multiline for kind in grammar.kinds] + [True])
    takes_more = multiline[np.where(kinds == NULL, -1, kinds)] | (lines[:, LEVEL] >= WARN)
    loose = np.flatnonzero(~starts)
    loose = loose[_unindented(data, lines, loose)]
    owner = np.maximum.accumulate(np.where(starts, np.arange(len(lines)), 0))[loose]
    starts[loose[~takes_more[owner] & (np.diff(owner, prepend=-1) != 0)]] = True

    first = np.flatnonzero(starts)
    last = filled[np.searchsorted(filled, np.append(first[1:], len(lines))[: len(first)]) - 1]
    return first, last - first + 1

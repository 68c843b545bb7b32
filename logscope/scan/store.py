"""Keeps the events that the reducers need, as packed integer columns: no Python object per line."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logscope.scan import packed
from logscope.scan.packed import PackedKind
from logscope.scan.plausible import BOUNDS
from logscope.scan.strings import Arrow, StringPool, Strings, as_ints
from logscope.schema.nulls import NULL, Ints, nulls

Column = Ints | Arrow


def parse_floats(binary: Arrow) -> Arrow:
    return pc.replace_substring(binary.cast(pa.large_string()), ",", ".").cast(pa.float64())


@dataclass
class _Kind:
    rows: int = 0
    size: int = 0
    parts: list[bytes] = field(default_factory=list)
    batches: list[tuple[dict[str, int], Ints]] = field(default_factory=list)  # each name's row among the pieces

    def add(self, names: dict[str, int], pieces: Ints, data: bytes) -> None:
        pieces[:, packed.START] += self.size - pieces[0, packed.START]
        self.batches.append((names, pieces))
        self.parts.append(data)
        self.rows, self.size = self.rows + int(pieces[0, packed.ROWS]), self.size + len(data)

    @cached_property
    def views(self) -> packed.Views:
        self.parts = [b"".join(self.parts)]
        return packed.views_of(self.parts[0])

    @cached_property
    def _all_pieces(self) -> tuple[Ints, Ints]:
        """Every batch's pieces, with the row of each batch's first."""
        pieces = [pieces for _, pieces in self.batches]
        return np.concatenate(pieces), np.cumsum([0, *map(len, pieces[:-1])])

    def pieces(self, name: str) -> Ints:
        """For a finished store. A batch that lacks the column has a piece of nothing but NULL."""
        pieces, firsts = self._all_pieces
        rows = np.array([names.get(name, -1) for names, _ in self.batches])
        found: Ints = pieces[firsts + np.maximum(rows, 0)]
        found[rows < 0, packed.START :] = 0, 0, NULL, True, False
        return found


class EventStore:
    """Every event has `position` (its rank among all records read), `source`, `line` and `time`."""

    strings: Strings

    def __init__(self) -> None:
        self._kinds: dict[str, _Kind] = defaultdict(_Kind)
        self._pool = StringPool()
        self._final_codes = nulls(0)
        self._forgotten: set[str] = set()

    def __deepcopy__(self, _: object) -> "EventStore":
        """A copy can be finished while this one goes on."""
        other = EventStore()
        for name, kind in self._kinds.items():
            other._kinds[name] = _Kind(kind.rows, kind.size, list(kind.parts), list(kind.batches))
        other._pool = self._pool.copy()
        return other

    def add(self, kind: str, columns: Mapping[str, Column]) -> None:
        if len(columns["position"]):
            data = bytearray()
            pieces = np.array([self._piece(one, BOUNDS.get(name, 0), data) for name, one in columns.items()], np.int64)
            self._kinds[kind].add({name: row for row, name in enumerate(columns)}, pieces, bytes(data))

    def _piece(self, column: Column, bound: int, out: bytearray) -> list[int]:
        if isinstance(column, np.ndarray):
            return packed.pack(column, bound, out)
        if pa.types.is_floating(column.type):
            # A float keeps its bits. NULL has those of -0.0, which adding 0.0 removes from the real values.
            return packed.pack(np.array(pc.add(column, 0.0).fill_null(-0.0)).view(np.int64), 0, out)
        encoded = column.dictionary_encode()
        piece = packed.pack(as_ints(encoded.indices), 0, out)
        if len(encoded.dictionary):
            piece[packed.BASE], piece[packed.IS_TEXT] = self._pool.add(encoded.dictionary), True
        return piece

    def add_packed(self, kinds: Iterable[PackedKind], texts: Arrow) -> None:
        first_code = self._pool.add(texts)
        for kind, names, pieces, data in kinds:
            pieces[:, packed.BASE] += first_code * (pieces[:, packed.IS_TEXT] & (pieces[:, packed.BASE] != NULL))
            self._kinds[kind].add(names, pieces, data)

    def finish(self, *, redacted: bool) -> None:
        self.strings, self._final_codes = self._pool.finish(redacted=redacted)
        self._pool = StringPool()

    def forget(self, kind: str) -> None:
        """Frees a kind's memory. Asking for it afterwards is a bug."""
        self._kinds.pop(kind, None)
        self._forgotten.add(kind)

    def count(self, kind: str) -> int:
        assert kind not in self._forgotten, kind
        return self._kinds[kind].rows if kind in self._kinds else 0

    def count_before(self, kind: str, position: int) -> int:
        """Enough of a kind's first rows, in whole batches, to hold all that come before a position."""
        if not self.count(kind):
            return 0
        pieces = self._kinds[kind].pieces("position")
        return int(pieces[pieces[:, packed.BASE] < position, packed.ROWS].sum())

    def column(self, kind: str, name: str) -> Ints:
        values = np.empty(self.count(kind), dtype=np.int64)
        self.unpack_into(values, kind, name)
        return values

    def unpack_into(self, target: Ints, kind: str, name: str) -> None:
        """Fills the target with the column's first rows, which must be whole batches."""
        if len(target):
            pieces = self._kinds[kind].pieces(name)
            pieces = pieces[: np.searchsorted(np.cumsum(pieces[:, packed.ROWS]), len(target), side="right")]
            packed.unpack(target, pieces, self._kinds[kind].views, self._final_codes)

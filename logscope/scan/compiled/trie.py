"""Narrows down, by a line's first bytes, the rules that the kernel has to try."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from logscope.scan.fields import DIGITS_AS_ZERO

Prefixes = list[tuple[bytes, int]]  # each with its rule

_ZERO, _NINE = b"09"


def build_trie(roots: list[Prefixes]) -> tuple[NDArray[np.int32], list[list[int]]]:
    """For each node, the next node for each byte or 0, and the rules to try if the walk ends there, in their order.

    All digits lead to the same node, so that lines which differ only in their digits try the same rules.
    """
    waiting = [
        (sorted({(prefix.translate(DIGITS_AS_ZERO), rule) for prefix, rule in prefixes}), frozenset[int]())
        for prefixes in roots
    ]
    edges: list[tuple[int, int, int]] = []
    rules_at: list[list[int]] = []
    known: dict[object, int] = {}
    for node, (prefixes, inherited) in enumerate(waiting):
        if len({prefix for prefix, _ in prefixes}) == 1 and node >= len(roots):
            prefixes = [(b"", rule) for _, rule in prefixes]  # the rules themselves compare the rest faster
        rules = inherited | {rule for prefix, rule in prefixes if not prefix}
        rules_at.append(sorted(rules))
        below: dict[int, Prefixes] = defaultdict(list)
        for prefix, rule in prefixes:
            if rule not in rules:
                below[prefix[0]].append((prefix[1:], rule))
        for byte, longer in below.items():
            if (child := known.setdefault((frozenset(longer), rules), len(waiting))) == len(waiting):
                waiting.append((longer, rules))
            edges.append((node, byte, child))
    trie = np.zeros((len(waiting), 256), dtype=np.int32)
    nodes, bytes_, children = np.array(edges, dtype=np.int64).reshape(-1, 3).T
    trie[nodes, bytes_] = children
    trie[:, _ZERO : _NINE + 1] = trie[:, [_ZERO]]
    return trie, rules_at

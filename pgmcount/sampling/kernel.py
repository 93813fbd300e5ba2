"""Drawing from tables as plain loops, which numba compiles. This module needs the extra ``fast``.

It gives the states that `Sticks.draw` gives from a `Stream`. Each loop does one thing to a few thousand rows, so that
the compiler can vectorise it or keep it free of branches. Indices are unsigned, which spares a test for negative ones.
"""

# numba's type hints do not describe its intrinsics.
# mypy: disable-error-code="attr-defined, call-arg, no-untyped-call"

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, register_jitable

from pgmcount.sampling.breaks import BYTE_VALUES
from pgmcount.sampling.stream import GAMMA, LOW_BITS, MULTIPLIERS, SHIFTS, Words
from pgmcount.support.arrays import Column

# The records that the kernel reads. Breaks and guides are laid end to end, table after table.
TABLE = np.dtype([("rows", "i8"), ("states", "i8"), ("first_break", "i8"), ("first_cell", "i8")])
NODE = np.dtype(
    [("column", "i8"), ("table", "i8"), ("first_arc", "i8"), ("arcs", "i8"), ("top_key", "u8"), ("low_key", "u8")]
)
ARC = np.dtype([("column", "u4"), ("stride", "u4")])  # a parent, and how far each of its states moves in the guide

_ROWS_AT_ONCE = 4096  # their work arrays fit the processor's first cache; a multiple of 8
_UNDECIDED = 255  # in a guide, where the top byte alone does not settle the state

_GAMMA = np.uint64(GAMMA)
_LOW_BITS = np.uint64(LOW_BITS)
_UNUSED_BITS = np.uint64(64 - LOW_BITS)
_LOW_MASK = np.uint64((1 << LOW_BITS) - 1)
_ONE = np.uint64(1)
_EIGHT = np.uint64(8)
_ONES = np.uint64(0x0101010101010101)
_LOW_SEVENS = np.uint64(0x7F7F7F7F7F7F7F7F)


@numba.njit(cache=True, nogil=True)
def write_guides(tables: Column, breaks: Words, guides: Column) -> None:
    """Fill in the flat ``guides`` of some `TABLE` records from their flat ``breaks``."""
    for table in tables:
        for row in range(table.rows):
            guide = guides[table.first_cell + row * BYTE_VALUES :][:BYTE_VALUES]
            cell = np.int64(0)
            for state in range(table.states):
                end = breaks[table.first_break + row * table.states + state]
                end_cell = np.int64(end >> _LOW_BITS)
                guide[cell:end_cell] = state
                cell = max(cell, end_cell)
                if end & _LOW_MASK:  # the break lies inside a cell
                    guide[end_cell] = _UNDECIDED
                    cell = end_cell + 1


@numba.njit(cache=True, nogil=True)
def draw_nodes(
    nodes: Column, arcs: Column, tables: Column, breaks: Words, guides: Column, addresses: Column, start: int, n: int
) -> None:
    """Draw the ``n`` rows from ``start`` on of each of the `NODE` records, in their order.

    ``addresses`` says where each column is in memory. Each must be ``n`` consecutive bytes.
    """
    top_words = np.empty(_ROWS_AT_ONCE // 8 + 1, np.uint64)
    cells = np.empty(_ROWS_AT_ONCE, np.uint32)
    state_words = np.empty(_ROWS_AT_ONCE // 8, np.uint64)
    open_words = np.empty(_ROWS_AT_ONCE // 8, np.uint32)
    top_bytes = top_words.view(np.uint8)[start % 8 :]
    states = state_words.view(np.uint8)

    for node in nodes:
        table = tables[node.table]
        guide = guides[table.first_cell :]
        own_breaks = breaks[table.first_break :]
        for first in range(0, n, _ROWS_AT_ONCE):
            count = min(_ROWS_AT_ONCE, n - first)
            word_count = (count + 7) // 8
            _write_words(node.top_key, (start + first) // 8, top_words, word_count + 1)
            _copy(top_bytes, cells, 8 * word_count)  # past the last row too, so that whole words can be looked up
            for position in range(node.first_arc, node.first_arc + node.arcs):
                arc = arcs[position]
                _add_parent(_bytes_at(addresses[arc.column] + first, count), arc.stride, cells)
            _look_up(guide, cells, state_words, word_count)
            open_count = _list_open_words(state_words, word_count, open_words)
            _settle(open_words[:open_count], state_words, cells, own_breaks, table.states, node.low_key, start + first)
            _copy(states, _bytes_at(addresses[node.column] + first, count), count)


@intrinsic
def _pointer(typing_context: Any, address: Any) -> Any:
    """An address as a pointer to bytes."""
    pointer = numba.types.CPointer(numba.types.uint8)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(address), generate


@register_jitable
def _bytes_at(address: int, count: int) -> Any:
    """Columns come as addresses, since numba compiles anew for each length of a tuple and is slow to take a list."""
    return numba.carray(_pointer(address), count)


@register_jitable
def _word(key: np.uint64, position: int) -> np.uint64:
    """The word at this position of a SplitMix64 sequence."""
    word = key + np.uint64(position) * _GAMMA
    word = (word ^ (word >> SHIFTS[0])) * MULTIPLIERS[0]
    word = (word ^ (word >> SHIFTS[1])) * MULTIPLIERS[1]
    return word ^ (word >> SHIFTS[2])


@register_jitable
def _write_words(key: np.uint64, first: int, words: Words, count: int) -> None:
    for i in range(count):
        words[np.uint64(i)] = _word(key, first + i)


@register_jitable
def _copy(source: Column, target: Column, count: int) -> None:
    """Much quicker than numba's assignment to a slice."""
    for i in range(np.uint64(count)):
        target[i] = source[i]


@register_jitable
def _add_parent(column: Column, stride: np.uint32, cells: Column) -> None:
    for i in range(np.uint64(len(column))):
        cells[i] += column[i] * stride


@register_jitable
def _look_up(guide: Column, cells: Column, state_words: Words, count: int) -> None:
    """Fill ``count`` words with the guide's entries. Storing eight at a time is quicker than one by one."""
    for i in range(np.uint64(count)):
        word = np.uint64(0)
        for byte in range(_EIGHT):
            word |= np.uint64(guide[cells[i * _EIGHT + byte]]) << (byte * _EIGHT)
        state_words[i] = word


@register_jitable
def _undecided_bytes(word: np.uint64) -> np.uint64:
    """The top bit of each byte that is 255. Only there does adding 1 to the low seven bits carry into a set bit."""
    return ((word & _LOW_SEVENS) + _ONES) & word & ~_LOW_SEVENS


@register_jitable
def _list_open_words(state_words: Words, count: int, open_words: Column) -> np.int64:
    """List the words of eight states that may have an undecided one, and say how many they are.

    Only the top bits are tested. That also lists the states from 128 on, which `_settle` then passes over.
    """
    open_count = np.uint64(0)
    for i in range(np.uint64(count)):
        open_words[open_count] = i  # kept only if the count moves on
        open_count += np.uint64(state_words[i] & ~_LOW_SEVENS != 0)
    return np.int64(open_count)


@register_jitable
def _settle(
    open_words: Column, state_words: Words, cells: Column, breaks: Words, size: int, low_key: np.uint64, start: int
) -> None:
    """Draw the undecided states, of ``size`` possible ones, from their whole uniform numbers."""
    states = state_words.view(np.uint8)
    for word in open_words:
        undecided = _undecided_bytes(state_words[word])
        while undecided:
            i = word * _EIGHT + trailing_zeros(undecided) // _EIGHT
            row, top_byte = divmod(np.uint64(cells[i]), np.uint64(BYTE_VALUES))
            uniform = (top_byte << _LOW_BITS) | (_word(low_key, np.uint64(start) + i) >> _UNUSED_BITS)
            states[i] = _search(breaks, row * np.uint64(size), np.uint64(size), uniform)
            undecided &= undecided - _ONE


@register_jitable
def _search(breaks: Words, row_start: np.uint64, candidates: np.uint64, uniform: np.uint64) -> np.uint64:
    """`breaks.search` for one case."""
    lowest = row_start
    while candidates > _ONE:
        half = candidates >> _ONE
        lowest += half * np.uint64(breaks[lowest + half - _ONE] <= uniform)
        candidates -= half
    return lowest - row_start


def _compile() -> None:
    """Compile both functions, or read them from numba's cache, now and not in the middle of a sample."""

    def array_of(dtype: Any) -> Any:
        return numba.typeof(np.empty(0, dtype))

    tables, breaks, guides = array_of(TABLE), array_of(np.uint64), array_of(np.uint8)
    addresses = array_of(np.int64)
    write_guides.compile((tables, breaks, guides))
    draw_nodes.compile((array_of(NODE), array_of(ARC), tables, breaks, guides, addresses, numba.int64, numba.int64))


_compile()

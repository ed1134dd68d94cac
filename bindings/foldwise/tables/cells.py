"""A block of cells that holds numbers as numbers, and spells them only when asked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

FREE = 30  # In place of a count of decimals: spelled as briefly as possible.
EMPTY, STORED = 0, -1 - 2 * FREE  # The codes of no text, and of a binary file's numbers.
CELL_BYTES = 32  # What a cell costs at the peak of reading.

Index = NDArray[np.intp] | slice


@dataclass(frozen=True)
class Cells:
    """Indexed like a matrix of strings, at twelve bytes a cell.

    A code from 0 up is a place in `words`. A negative one says how a number was written: it is
    -1 - 2 * decimals, and one less after a decimal comma.
    """

    numbers: NDArray[np.float64]  # NaN for words.
    codes: NDArray[np.int32]
    words: NDArray[np.object_]  # Tidied, and not always distinct. Only `EMPTY` is used for "".

    @classmethod
    def of_numbers(cls, numbers: NDArray) -> "Cells":
        codes = np.where(np.isfinite(numbers), STORED, EMPTY).astype(np.int32)
        codes[numbers == np.inf], codes[numbers == -np.inf] = 1, 2
        words = np.array(["", "inf", "-inf"], dtype=object)
        return cls(np.where(codes < 0, numbers.astype(float), np.nan), codes, words)

    @classmethod
    def of_words(cls, words: Sequence[str]) -> "Cells":
        """Make a column."""
        column = np.array(["", *words], dtype=object)
        codes = np.arange(len(column), dtype=np.int32) * (column != "")
        return cls(np.full((len(words), 1), np.nan), codes[1:, None], column)

    @classmethod
    def beside(cls, blocks: Sequence["Cells"]) -> "Cells":
        codes = np.hstack([block.codes for block in blocks])
        offsets = np.cumsum([0] + [len(block.words) for block in blocks[:-1]], dtype=np.int32)
        widths = [block.codes.shape[1] for block in blocks]
        np.add(codes, np.repeat(offsets, widths), out=codes, where=codes > 0)
        numbers = np.hstack([block.numbers for block in blocks])
        return cls(numbers, codes, np.concatenate([block.words for block in blocks]))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, where: Any) -> Any:
        codes, numbers = self.codes[where], self.numbers[where]
        if np.ndim(codes) == 0:
            return self.words[codes] if codes >= 0 else _spell(float(numbers), int(codes))
        text, is_number = self.words[np.maximum(codes, 0)], codes < 0
        pairs = list(zip(numbers[is_number].tolist(), codes[is_number].tolist(), strict=True))
        spellings = {pair: _spell(*pair) for pair in set(pairs)}
        text[is_number] = [spellings[pair] for pair in pairs]
        return text

    def turned(self) -> "Cells":
        return replace(self, numbers=self.numbers.T, codes=self.codes.T)

    def take(self, rows: Index = slice(None), columns: Index = slice(None)) -> "Cells":
        rows, columns = _as_slice(rows), _as_slice(columns)
        return Cells(self.numbers[:, columns][rows], self.codes[:, columns][rows], self.words)


def has_comma(codes: NDArray[np.int32]) -> NDArray[np.bool_]:
    return (codes < 0) & (codes.astype(np.uint8) & 1 == 0)


def n_decimals(codes: NDArray[np.int32]) -> NDArray[np.int32]:
    return ~codes >> 1


def _spell(number: float, code: int) -> str:
    decimals, comma = divmod(-1 - code, 2)
    text = repr(number).removesuffix(".0") if decimals == FREE else f"{number:.{decimals}f}"
    return text.replace(".", ",") if comma else text


def _as_slice(index: Index) -> Index:
    """Select an unbroken run without copying it."""
    if isinstance(index, slice) or not index.size or (np.diff(index) != 1).any():
        return index
    return slice(index[0], index[-1] + 1)

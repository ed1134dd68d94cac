"""What one cell says: nothing, a number, or a name that may be spelled in several ways."""

import math
import re
import unicodedata

# "None" is not here: it is the usual level for no treatment or no toxicity.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "<na>", "nan", "null", "missing", "unknown", "not available"}
    | {"?", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
    | {"#n/a", "#div/0!", "#value!", "#num!", "#null!", "#ref!", "#name?"}
)
MINUS = {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-"}
GAPS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
RELATION = r"[<>]=?|[≤≥]"


class Notation:
    """Numbers written with one decimal mark, and perhaps with their thousands set apart."""

    def __init__(self, decimal: str, thousands: str) -> None:
        mark, sign, gaps = re.escape(decimal), f"[-+{''.join(MINUS)}]?", thousands + GAPS
        whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{gaps}]\d{{3}})+)"
        self._number = re.compile(rf"{sign}(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eE]{sign}\d+)?")
        self._to_python = str.maketrans({decimal: "."} | MINUS | dict.fromkeys(gaps, ""))

    def read(self, cell: str) -> float:
        """Return the cell's number, or NaN if it is not one in this notation."""
        if self._number.fullmatch(cell := cell.strip()):
            return float(cell.translate(self._to_python))
        return math.nan


POINT = Notation(decimal=".", thousands=",")
COMMA = Notation(decimal=",", thousands=".")


def number(cell: str) -> float:
    """Read a cell with no neighbours to show its notation; '1,234' and words give NaN."""
    point, comma = POINT.read(cell), COMMA.read(cell)
    if math.isnan(point):
        return comma
    return math.nan if "," in cell and not math.isnan(comma) else point


def tidy(cell: str) -> str:
    """Remove the differences that cannot be seen: padding, line breaks, how accents are coded."""
    return " ".join(unicodedata.normalize("NFC", cell).split())


def fold(cell: str) -> str:
    """Return what all spellings of a name have in common."""
    return unicodedata.normalize("NFKC", tidy(cell)).casefold()

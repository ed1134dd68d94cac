"""The parts that a report is made of. All text is plain: the page escapes it."""

from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Chart:
    name: str  # It is also saved as figures/NAME.svg.
    figure: Figure
    caption: str


@dataclass(frozen=True)
class Listing:
    frame: pd.DataFrame  # Shown without its index.
    caption: str


@dataclass(frozen=True)
class Section:
    title: str
    parts: list[str | Chart | Listing] = field(default_factory=list)  # A string is a paragraph.

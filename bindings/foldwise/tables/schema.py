"""How a table was encoded, so that new rows can be encoded alike."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec

from foldwise.tables.names import number_repeats

# Labels are the classes; or one label is set against the rest; or the event is a threshold.
Rule = Literal["labels", "rest", "threshold"]


class Source(NamedTuple):
    """Where a column of values comes from."""

    feature: int  # A place in `Schema.features`.
    level: str | None  # The level that it indicates, or None for a number.


def indicated(levels: list[str]) -> list[str]:
    """Return the levels that have an indicator; of two, the second says it all."""
    return levels[1:] if len(levels) == 2 else levels


class Schema(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What `read_like` needs to know about a table. It holds no rows, and converts to JSON."""

    outcome: str
    classes: list[str]
    rule: Rule
    features: list[str]  # The table's own columns, before text became indicators.
    levels: dict[str, list[str]]  # Of the features that are text.
    columns: list[int] | None = None  # Of the features' encoding, those that are wanted.

    @property
    def sources(self) -> list[Source]:
        """One for each column of values."""
        sources = [
            Source(feature, level)
            for feature, name in enumerate(self.features)
            for level in (indicated(self.levels[name]) if name in self.levels else [None])
        ]
        return sources if self.columns is None else [sources[column] for column in self.columns]

    @property
    def names(self) -> list[str]:
        """One for each column of values."""
        if not self.levels and self.columns is None:
            return list(self.features)
        names = [
            self.features[feature] + ("" if level is None else f"={level}")
            for feature, level in self.sources
        ]
        return number_repeats(names)[0]

    def narrow(self, columns: Iterable[int]) -> "Schema":
        """Describe only these columns of values, in this order; other features may be absent."""
        sources = self.sources
        wanted = [(self.features[sources[c].feature], sources[c].level) for c in columns]
        features = list(dict.fromkeys(name for name, _ in wanted))
        levels = {name: self.levels[name] for name in features if name in self.levels}
        whole = Schema(self.outcome, self.classes, self.rule, features, levels)
        places = {(features[f], level): i for i, (f, level) in enumerate(whole.sources)}
        return msgspec.structs.replace(whole, columns=[places[source] for source in wanted])

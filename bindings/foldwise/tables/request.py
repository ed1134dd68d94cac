"""What is known about a table before it is read."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Request:
    outcome: str
    id: str | None
    transpose: bool
    is_grouped: bool = False  # Then one of several tables may repeat an identifier.
    features: Sequence[str] = ()  # Those of a fitted model, whose new rows may lack the outcome.

    @property
    def names(self) -> list[str]:
        """Names that mark a header."""
        return [*self.features, self.outcome, *filter(None, [self.id])]

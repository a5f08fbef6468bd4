"""What `run` returns for a search."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from tqa_lib.engine.search.run import Found
from tqa_lib.report.formats.notebook import DisplayedResults, displayed

if TYPE_CHECKING:
    from pandas import DataFrame

_NO_BEST = "No trial ran to its end, so there is no best config."


@dataclass(frozen=True, repr=False)
class SearchResults:
    """It shows as the confirmation's table. Its frames hold the searched trials."""

    best: dict[str, Any]
    """The best config's settings, where they were searched or differ from the defaults."""
    confirmation: DisplayedResults | None
    """The best config against the defaults, on fresh seeds and the reported split."""
    summary: dict[str, Any]
    """What `load_search` returns, and `search_plot` draws."""
    _searched: DisplayedResults

    @classmethod
    def of(cls, found: Found) -> Self:
        confirmation = displayed(found.confirmation) if found.confirmation else None
        return cls(found.best, confirmation, found.summary, displayed(found.searched()))

    def to_pandas(self) -> "DataFrame":
        """A line for each searched trial that ran to its end, scored on the held-out split."""
        return self._searched.to_pandas()

    def examples(self) -> "DataFrame":
        return self._searched.examples()

    def curves(self) -> "DataFrame":
        return self._searched.curves()

    def __repr__(self) -> str:
        return repr(self.confirmation) if self.confirmation else _NO_BEST

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return (
            self.confirmation._repr_mimebundle_() if self.confirmation else {"text/plain": _NO_BEST}
        )

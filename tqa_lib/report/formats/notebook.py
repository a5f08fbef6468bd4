"""Results that show as their table in a notebook."""

from dataclasses import fields
from typing import Any

from tqa_lib.report.formats.render import render
from tqa_lib.report.results import Results


class DisplayedResults(Results):
    """A subclass, so that `Results` itself need not know how tables are made."""

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": render(self, "text"), "text/markdown": render(self, "markdown")}


def displayed(results: Results) -> Results:
    """The same results, to be handed to a user."""
    return DisplayedResults(**{each.name: getattr(results, each.name) for each in fields(results)})

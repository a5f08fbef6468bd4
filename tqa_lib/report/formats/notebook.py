"""Results as users are handed them: they show as their table, and turn into data frames."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any

from tqa_lib.report.formats.render import render
from tqa_lib.report.results import Results

if TYPE_CHECKING:
    from pandas import DataFrame


class DisplayedResults(Results):
    """A subclass, so that `Results` itself need not know how tables are made."""

    def to_pandas(self) -> "DataFrame":
        """A line for each finished trial: `row`, its settings, `seed`, its metrics and `run_id`.

        Metrics are as the trial gave them, never times 100. Where names clash, a setting becomes
        `config.NAME` and a metric `metric.NAME`.
        """
        from tqa_lib.report.formats import frames

        return frames.trials(self)

    def examples(self) -> "DataFrame":
        """A line for each scored example: `row`, `seed`, `id`, `group`, `cluster`, `score`."""
        from tqa_lib.report.formats import frames

        return frames.examples(self)

    def curves(self) -> "DataFrame":
        """A line for each epoch of each trial: `row`, `seed`, `epoch`, and what it reported."""
        from tqa_lib.report.formats import frames

        return frames.curves(self)

    def __repr__(self) -> str:
        return render(self, "text")

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/markdown": render(self, "markdown")}


def displayed(results: Results) -> DisplayedResults:
    """The same results, to be handed to a user."""
    return DisplayedResults(**{each.name: getattr(results, each.name) for each in fields(results)})

"""Each claim of the two papers, judged by the committed results.

`python notebooks/claims.py` prints the table with which the notebooks and docs/papers/ open.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tqa_lib.report.formats.export import SUFFIX, read_export
from tqa_lib.report.stats.summary import Summary, summaries

RESULTS = Path(__file__).resolve().parents[1] / "results"
UNTESTED = "cannot be tested here"


@dataclass(frozen=True)
class Ablation:
    """The claim that a row, which lacks some part, is worse than its parent on all questions."""

    text: str
    export: str
    row: str
    obstacle: str = ""
    """Why the measured gain cannot decide it, whatever it is."""

    def judged(self) -> tuple[str, str]:
        own = {c.column: c for c in _summary(self.export).comparisons if c.row == self.row}
        found = own["all"]
        assert found.interval and found.difference is not None
        gain, low, high = -found.difference, -found.interval.high, -found.interval.low
        evidence = f"{gain:+.2f} [{low:+.2f}, {high:+.2f}]"
        if found.published is not None:
            evidence += f", published {-found.published:+.2f}"
        evidence = evidence.replace("-", "−")
        if self.obstacle:
            return UNTESTED, f"{evidence}; {self.obstacle}"
        # Nearly all our questions are text questions, and only half of the paper's.
        published = [own[key].published for key in ("all", "text_all") if key in own]
        least = min((-each for each in published if each is not None), default=None)
        if (said := verdict(found.finding, high, least)) != UNTESTED:
            return said, evidence
        why = f"could detect {found.detectable:.1f}" if found.detectable else "one seed"
        return UNTESTED, f"{evidence}; {why}"


def verdict(finding: str, most: float, published: float | None) -> str:
    """From the finding on the row without the part, and the upper end of the part's gain."""
    if finding in ("worse", "better"):
        return "**holds**" if finding == "worse" else "**fails**"
    is_short = published is not None and most < published
    return "**fails** at the published size" if is_short else UNTESTED


@dataclass(frozen=True)
class OutOfReach:
    text: str
    why: str

    def judged(self) -> tuple[str, str]:
        return UNTESTED, self.why


CLAIMS: dict[str, list[Ablation | OutOfReach]] = {
    "f-GCN, on the TQA subset": [
        Ablation("The a-flag helps.", "table3-folds", "no_a_flag"),
        Ablation("The q-flag helps.", "table3-folds", "no_q_flag"),
        Ablation("SSOC helps.", "table2-folds", "no_ssoc"),
        Ablation("SSOC helps more if it reads the scored lessons.", "table2-folds", "no_ssoc_val"),
        Ablation("A graph is better than an RNN.", "table2-folds", "no_fgcn_no_ssoc"),
        Ablation(
            "Teaching diagrams help.", "table2-folds", "no_visual", "the diagrams are too few"
        ),
        Ablation("f-GCN1 is better than f-GCN2.", "table2-folds", "fgcn2"),
        Ablation("SSOC helps without diagrams too.", "table4-folds", "no_visual_no_ssoc"),
        Ablation("So does the graph, against an RNN.", "table4-folds", "no_visual_no_gcn_no_ssoc"),
        Ablation("SSOC helps f-GCN2 too.", "table4-folds", "fgcn2_no_ssoc"),
        Ablation("f-GCN2 is better than an RNN.", "table4-folds", "fgcn2_no_gcn_no_ssoc"),
        OutOfReach("It is better on diagram questions.", "The subset has too few."),
        OutOfReach("It leads earlier methods by 4 points.", "That needs the official set."),
    ],
    "GenNet, on the official RACE": [
        OutOfReach("It scores 77.3.", "The full size needs a GPU, and the figure is doubtful."),
        Ablation("With pretrained parts, the passage helps.", "gennet", "pretrained_no_passage"),
        OutOfReach("It can tell that no option is right.", "RACE has no such questions."),
    ],
}


def table() -> str:
    """In Markdown."""
    lines = [
        "| claim | verdict | gain in points of accuracy, with its 95% interval |",
        "|---|---|---|",
    ]
    for paper, claims in CLAIMS.items():
        lines += [f"| **{paper}** | | |"]
        for claim in claims:
            lines += ["| {} | {} | {} |".format(claim.text, *claim.judged())]
    return "\n".join(lines)


@cache
def _summary(export: str) -> Summary:
    (summary,) = summaries(read_export(RESULTS / f"{export}{SUFFIX}"))
    return summary


if __name__ == "__main__":
    print(table())

"""Table 4 of the f-GCN paper: Table 2's ablations on its other two models. "UTC" there is SSOC."""

from tqa_lib import CHANCE, TFIDF, Paper, Row, Study, main, open_tqa
from tqa_lib.fgcn import FGCN

COLUMNS = ("text_tf", "text_mc", "text_all", "diagram", "all")


def figures(*percent: float) -> dict[str, float]:
    return dict(zip(COLUMNS, percent, strict=True))


study = Study(
    "table4",
    FGCN,
    title="Table 4: ablations without visual context, and with f-GCN2",
    rows=[
        Row(
            "no_visual",
            "Full model w/o visual context",
            {"visual": False},
            published=figures(62.32, 49.15, 54.35, 36.61, 45.06),
        ),
        Row(
            "no_visual_no_ssoc_val",
            "No visual, w/o SSOC(VAL)",
            {"ssoc.splits": "train"},
            parent="no_visual",
            published=figures(60.82, 49.08, 53.72, 36.53, 44.72),
        ),
        Row(
            "no_visual_no_ssoc",
            "No visual, w/o SSOC(TR+VAL)",
            {"ssoc.splits": "none"},
            parent="no_visual",
            published=figures(60.72, 46.34, 52.02, 36.57, 43.93),
        ),
        Row(
            "no_visual_no_gcn_no_ssoc",
            "No visual, w/o GCN & SSOC(TR+VAL)",
            {"encoder": "rnn"},
            parent="no_visual_no_ssoc",
            published=figures(58.62, 44.77, 50.24, 35.20, 42.36),
        ),
        Row(
            "fgcn2",
            "Full model w/ f-GCN2",
            {"encoder": "fgcn2"},
            published=figures(62.22, 48.76, 54.11, 37.72, 45.52),
        ),
        Row(
            "fgcn2_no_ssoc_val",
            "f-GCN2, w/o SSOC(VAL)",
            {"ssoc.splits": "train"},
            parent="fgcn2",
            published=figures(62.63, 48.43, 54.03, 37.32, 45.28),
        ),
        Row(
            "fgcn2_no_ssoc",
            "f-GCN2, w/o SSOC(TR+VAL)",
            {"ssoc.splits": "none"},
            parent="fgcn2",
            published=figures(61.42, 46.67, 52.49, 36.71, 44.22),
        ),
        Row(
            "fgcn2_no_gcn_no_ssoc",
            "f-GCN2, w/o GCN & SSOC(TR+VAL)",
            {"encoder": "rnn"},
            parent="fgcn2_no_ssoc",
            published=figures(58.72, 45.16, 50.51, 35.67, 42.74),
        ),
    ],
    data=open_tqa,
    baselines=[CHANCE, TFIDF],
    paper=Paper("Kim, Kim and Kwak (2019), Table 4", family="TQA", split="val"),
)

if __name__ == "__main__":
    main(study)

"""Table 2 of the f-GCN paper: what visual context, the f-GCN and SSOC each add on TQA."""

from tqa_lib import CHANCE, TFIDF, Paper, Row, Study, main, open_tqa
from tqa_lib.fgcn import FGCN

COLUMNS = ("text_tf", "text_mc", "text_all", "diagram", "all")


def figures(*percent: float) -> dict[str, float]:
    return dict(zip(COLUMNS, percent, strict=True))


study = Study(
    "table2",
    FGCN,
    title="Table 2: the f-GCN and its ablations",
    rows=[
        Row(
            "no_visual",
            "Full model w/o visual context",
            {"visual": False},
            parent="full",
            published=figures(62.32, 49.15, 54.35, 36.61, 45.06),
        ),
        Row(
            "fgcn2",
            "Full model w/ f-GCN2",
            {"encoder": "fgcn2"},
            parent="full",
            published=figures(62.22, 48.76, 54.11, 37.72, 45.52),
        ),
        Row("full", "Full model", published=figures(62.73, 49.54, 54.75, 37.61, 45.77)),
        Row(
            "no_ssoc_val",
            "w/o SSOC(VAL)",
            {"ssoc.splits": "train"},
            parent="full",
            published=figures(62.22, 48.82, 54.11, 37.47, 45.39),
        ),
        Row(
            "no_ssoc",
            "w/o SSOC(TR+VAL)",
            {"ssoc.splits": "none"},
            parent="full",
            published=figures(60.02, 46.86, 52.06, 36.61, 43.97),
        ),
        Row(
            "no_fgcn_no_ssoc",
            "w/o f-GCN & SSOC(TR+VAL)",
            {"encoder": "rnn"},
            parent="no_ssoc",
            published=figures(58.72, 45.16, 50.51, 35.67, 42.74),
        ),
        # Not in the paper: is SSOC's gain more than that of training for longer?
        Row(
            "no_ssoc_long",
            "w/o SSOC, as many steps",
            {"ssoc.control": True},
            parent="full",
            optional=True,
        ),
        # Nor is this: does visual context harm the model through the occurrence flags?
        Row(
            "no_diagram_flag",
            "w/o flags from diagram labels",
            {"diagram_flag": False},
            parent="full",
            optional=True,
        ),
    ],
    data=open_tqa,
    baselines=[CHANCE, TFIDF],
    paper=Paper(
        "Kim, Kim and Kwak (2019), Table 2",
        family="TQA",
        split="val",
        others={
            "Random": figures(50.10, 22.88, 33.62, 24.96, 29.08),
            "MemN+VQA": figures(50.50, 31.05, 38.73, 31.82, 35.11),
            "MemN+DPG": figures(50.50, 30.98, 38.69, 32.83, 35.62),
            "BiDAF+DPG": figures(50.40, 30.46, 38.33, 32.72, 35.39),
            "Challenge": {"text_all": 45.57, "diagram": 35.85, "all": 40.48},
            "IGMN": figures(57.41, 40.00, 46.88, 36.35, 41.36),
        },
    ),
)

if __name__ == "__main__":
    main(study)

"""Table 3 of the f-GCN paper: what the occurrence flags add, without SSOC."""

from tqa_lib import CHANCE, TFIDF, Paper, Row, Study, main, open_tqa
from tqa_lib.fgcn import FGCN

study = Study(
    "table3",
    FGCN,
    title="Table 3: the occurrence flags",
    rows=[
        Row(
            "no_ssoc",
            "Model w/o SSOC",
            {"ssoc.splits": "none"},
            published={"text_all": 52.06, "diagram": 36.61, "all": 43.97},
        ),
        Row(
            "no_q_flag",
            "w/o q-flag",
            {"q_flag": False},
            parent="no_ssoc",
            published={"text_all": 49.29, "diagram": 35.78, "all": 42.21},
        ),
        Row(
            "no_a_flag",
            "w/o a-flag",
            {"a_flag": False},
            parent="no_ssoc",
            published={"text_all": 43.24, "diagram": 31.50, "all": 37.09},
        ),
        Row(
            "no_flags",
            "w/o q & a-flag",
            {"q_flag": False, "a_flag": False},
            parent="no_ssoc",
            published={"text_all": 42.64, "diagram": 31.72, "all": 36.92},
        ),
    ],
    data=open_tqa,
    baselines=[CHANCE, TFIDF],
    paper=Paper("Kim, Kim and Kwak (2019), Table 3", family="TQA", split="val"),
)

if __name__ == "__main__":
    main(study)

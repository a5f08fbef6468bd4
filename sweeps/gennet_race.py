"""GenNet's Table 1 on RACE, with ablations that show what each part of it adds."""

from tqa_lib import CHANCE, LONGEST_OPTION, Paper, Row, Study, main, open_race
from tqa_lib.gennet import GENNET
from tqa_lib.gennet.pretrained import PRETRAINED_GENNET

study = Study(
    "gennet",
    GENNET,
    [
        Row("full", "GenNet", published={"middle": 79.6, "high": 75.4, "all": 77.3}),
        Row("tuned", "tuned vectors", {"tune_vectors": True}, parent="full"),
        Row("no_squad", "w/o SQuAD", {"extractor.pretrain": False}, parent="full"),
        Row("span", "span as the answer", {"selector.answer": "span"}, parent="full"),
        # The controls never read the passage.
        Row("question", "question as the answer", {"selector.answer": "question"}, parent="full"),
        Row("options", "options alone", {"selector.answer": "none"}, parent="full"),
        # Not in the paper: the same three steps, by pretrained models.
        Row(
            "pretrained",
            "pretrained parts",
            model=PRETRAINED_GENNET,
            parent="question",
            optional=True,
        ),
        Row(
            "pretrained_no_passage",
            "pretrained parts, w/o the passage",
            {"evidence": "none"},
            parent="pretrained",
            optional=True,
        ),
        Row(
            "leak",
            "DELIBERATE LEAK, not a result",
            {"evidence": "leaked"},
            model=PRETRAINED_GENNET,
            optional=True,
        ),
    ],
    title="GenNet, Table 1: accuracy",
    data=open_race,
    baselines=[CHANCE, LONGEST_OPTION],
    paper=Paper(
        "GenNet, Table 1 (an unverified claim; its other rows are from Lai et al. 2017)",
        family="RACE",
        split="test",
        others={
            "Random": {"middle": 24.6, "high": 25.0, "all": 24.9},
            "Sliding Window": {"middle": 37.3, "high": 30.4, "all": 32.2},
            "GA Reader (100D)": {"middle": 43.7, "high": 44.2, "all": 44.1},
            "Stanford AR (100D)": {"middle": 44.2, "high": 43.0, "all": 43.3},
        },
    ),
)

if __name__ == "__main__":
    main(study)

"""Search both papers' models with Optuna and ASHA, scoring on lessons held out of training.

    python sweeps/search.py --data tqa --trials 100

A stage is trained once for each combination of the settings that it depends on. So those settings
take few values here, and the ones that no stage sees are searched freely.
"""

from tqa_lib import Search, Space, Suggest, main, open_tqa
from tqa_lib.fgcn import FGCN
from tqa_lib.gennet import GENNET


def fgcn(suggest: Suggest) -> None:
    suggest.uniform("train.lr", 2e-4, 4e-3, log=True)
    if suggest.choice("encoder", ["fgcn1", "fgcn2", "rnn"]) == "fgcn1":
        suggest.choice("visual", [True, False])  # without diagrams to fuse, it is a plain GCN

    # SSOC pre-trains the whole network, so with it the paper's sizes stay: 8 stages in all.
    if suggest.choice("ssoc.splits", ["none", "train", "train+val"]) == "none":
        suggest.choice("q_flag", [True, False])
        suggest.choice("a_flag", [True, False])
        suggest.uniform("dropout", 0.1, 0.6)
        suggest.choice("hidden", [100, 200, 300])
        suggest.choice("graph_width", [100, 200, 300])
        suggest.choice("graph.depth", [1, 2, 3])
        suggest.choice("graph.text_nodes", [40, 75, 110])
        suggest.choice("graph.diagram_nodes", [20, 35])


def gennet(suggest: Suggest) -> None:
    suggest.uniform("selector.lr", 5e-4, 1e-2, log=True)
    suggest.uniform("selector.dropout", 0.1, 0.6)
    suggest.choice("selector.hidden", [64, 128, 256])
    suggest.choice("selector.answer", ["generated", "span"])

    # These reach the extractor and the synthesiser: 4 of each in all.
    suggest.choice("hidden", [64, 128])
    suggest.choice("tune_vectors", [False, True])


search = Search(
    "search",
    [Space(FGCN, fgcn, families=["TQA"]), Space(GENNET, gennet)],
    data=open_tqa,
    grace=4,  # true/false accuracy sits at chance for the first three epochs
)

if __name__ == "__main__":
    main(search)

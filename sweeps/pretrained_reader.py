"""A pretrained reader on the papers' questions: what context and fine-tuning are worth to it."""

from tqa_lib import CHANCE, TFIDF, Row, Study, main, open_tqa
from tqa_lib.reader import READER

LARGE = "google/flan-t5-large@0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a"

study = Study(
    "reader",
    READER,
    [
        Row("no_context", "No context", {"retrieval.passages": 0, "diagram_text": False}),
        Row(
            "paragraph",
            "One TF-IDF paragraph",
            {
                "retrieval.unit": "paragraph",
                "retrieval.passages": 1,
                "retrieval.dense": 0.0,
                "diagram_text": True,
            },
            parent="no_context",
        ),
        Row("passages", "Three TF-IDF paragraphs", {"retrieval.passages": 3}, parent="paragraph"),
        Row(
            "hybrid",
            "Five sentences, TF-IDF and dense",
            {"retrieval.unit": "sentence", "retrieval.passages": 5, "retrieval.dense": 0.5},
            parent="paragraph",
        ),
        Row("no_diagram_text", "w/o diagram text", {"diagram_text": False}, parent="hybrid"),
        # Sized for a CPU. `--set tune=all --set train_questions=none` is for a GPU.
        Row(
            "fine_tuned",
            "fine-tuned",
            {"tune": "adapters", "train_questions": 800},
            parent="hybrid",
        ),
        # From `hybrid` to `best`, a step at a time.
        Row("int8", "8-bit weights", {"int8": True}, parent="hybrid", optional=True),
        Row("short", "+ three sentences", {"retrieval.passages": 3}, parent="int8", optional=True),
        Row(
            "summaries",
            "+ the lessons' summaries",
            {"retrieval.summaries": True},
            parent="short",
            optional=True,
        ),
        Row(
            "matching",
            "+ matching as an assignment",
            {"matching": True},
            parent="summaries",
            optional=True,
        ),
        Row("best", "+ Flan-T5 large", {"model": LARGE}, parent="matching", optional=True),
    ],
    title="Pretrained reader: accuracy",
    seeds=1,  # Only fine-tuning draws random numbers.
    data=open_tqa,
    baselines=[CHANCE, TFIDF],
)

if __name__ == "__main__":
    main(study)

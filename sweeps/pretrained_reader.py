"""A pretrained reader on the papers' questions: what context and fine-tuning are worth to it."""

from tqa_lib import CHANCE, TFIDF, Row, Study, main, open_tqa
from tqa_lib.reader import READER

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
    ],
    title="Pretrained reader: accuracy",
    seeds=1,  # Only fine-tuning draws random numbers.
    data=open_tqa,
    baselines=[CHANCE, TFIDF],
)

if __name__ == "__main__":
    main(study)

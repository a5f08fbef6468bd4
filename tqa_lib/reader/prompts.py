"""What the model is asked, and the one-token reply that stands for each choice."""

from string import ascii_uppercase

from tqa_lib import Question

_VERDICTS = {"true": "yes", "false": "no"}


def replies(question: Question) -> tuple[str, ...]:
    """For each choice, "yes" or "no" in a true/false question and otherwise its letter."""
    words = [choice.strip(". ").lower() for choice in question.choices]
    if sorted(words) == sorted(_VERDICTS):
        return tuple(_VERDICTS[word] for word in words)
    return tuple(ascii_uppercase[: len(words)])


def queries(question: Question) -> tuple[str, ...]:
    """What to search the lesson for: the question alone, and with its choices.

    The choices find the answer's wording, but many of them drown a short question. "True" and
    "false" say nothing about the topic.
    """
    if _is_claim(question):
        return (question.text,)
    return question.text, " ".join((question.text, *question.choices))


def prompt(question: Question, context: str) -> str:
    """The question after its context, which may be empty."""
    if _is_claim(question):
        claim = _capitalised(question.text.lstrip("_ "))  # the blank that a pupil writes T or F in
        lead = "Based on the paragraph above, can we conclude" if context else "Is it true"
        asked = f'{lead} that "{claim}"?\n\nOPTIONS:\n- yes\n- no'
    else:
        pairs = zip(replies(question), question.choices, strict=True)
        options = "\n".join(f"{letter}. {choice}" for letter, choice in pairs)
        asked = f"Question: {_capitalised(question.text)}\n\nOptions:\n{options}\n\nAnswer:"
    return f"{context}\n\n{asked}" if context else asked


def _is_claim(question: Question) -> bool:
    return "yes" in replies(question)


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]

"""Words as numbers."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

PAD, UNKNOWN = 0, 1
_SPECIAL = ("<pad>", "<unk>")


class Vocabulary:
    """Numbers for words, after `PAD` and `UNKNOWN`. `Vocabulary(v.words)` restores `v`."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        self._ids = {word: i for i, word in enumerate(dict.fromkeys([*_SPECIAL, *words]))}

    @classmethod
    def most_common(cls, words: Iterable[str], size: int | None = None) -> Self:
        """The `size` most frequent of the words, most frequent first."""
        return cls(word for word, _ in Counter(words).most_common(size))

    def __len__(self) -> int:
        return len(self._ids)

    def __contains__(self, word: str) -> bool:
        return word in self._ids

    @property
    def words(self) -> list[str]:
        """Every word, in the order of their numbers."""
        return list(self._ids)

    def encode(self, words: Iterable[str]) -> list[int]:
        """The words' numbers, with `UNKNOWN` for those that have none."""
        return [self._ids.get(word, UNKNOWN) for word in words]

    def add(self, words: Iterable[str]) -> list[int]:
        """The words' numbers, giving new words the next free ones."""
        return [self._ids.setdefault(word, len(self._ids)) for word in words]

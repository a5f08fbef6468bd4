"""Metrics in a program's output, found as it goes by, in a fixed amount of memory."""

import codecs
import re
from collections.abc import Iterator, Mapping
from typing import Any

_LONGEST_LINE = 1 << 16
_SCALAR = re.compile(r"^(tensor|array|np\.float\d+)\(", re.IGNORECASE)
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Printed:
    def __init__(self, patterns: Mapping[str, str]) -> None:
        self.last: dict[str, str] = {}
        """What each pattern's group held in its last match."""
        self.tail = ""
        self._patterns = {name: re.compile(text, re.MULTILINE) for name, text in patterns.items()}
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""

    def feed(self, chunk: bytes) -> Iterator[dict[str, str]]:
        """The matches of each line that the chunk completes. An empty chunk ends the output."""
        text = self._unfinished + self._decoder.decode(chunk).replace("\r", "\n")
        text, _, rest = (text if chunk else f"{text}\n").rpartition("\n")
        self._unfinished, text = rest[-_LONGEST_LINE:], _COLOURS.sub("", text)
        self.tail = f"{self.tail}\n{text}"[-1000:] if text.strip() else self.tail
        patterns = {name: each for name, each in self._patterns.items() if each.search(text)}
        for line in text.split("\n") if patterns else ():
            found = {name: m[1] or "" for name, p in patterns.items() for m in p.finditer(line)}
            if found:
                self.last |= found
                yield found


def number(text: Any) -> float | None:
    """A number as programs print one, perhaps with a percent sign or punctuation after it.

    >>> number("81.5%,"), number("1e-3)"), number("tensor(0.81,"), number("np.float64(0.5)")
    (81.5, 0.001, 0.81, 0.5)
    >>> number("1,234"), number("high")
    (None, None)
    """
    if isinstance(text, str):
        text = _SCALAR.sub("", text.strip()).rstrip("%,;:.)]}")
    try:
        return float(text)
    except (TypeError, ValueError):
        return None

"""Names and values as MLflow takes them, without two becoming one."""

import itertools
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable

_KEY_LENGTH = 240
"""MLflow allows 250, which leaves room for a number."""
_FORBIDDEN = re.compile(r"[^\w. /-]")


def key(name: str) -> str:
    """A name in the characters that MLflow allows everywhere."""
    parts = _FORBIDDEN.sub("_", name)[:_KEY_LENGTH].split("/")
    return "/".join(part.strip(".") or "_" for part in parts)


def logged_key(name: str) -> str:
    """Like `key`, but keeps the colons of a name that MLflow has already accepted."""
    return name if key(name) == name.replace(":", "_") else key(name)


def experiment(study: str, uri: str) -> str:
    """Databricks takes only a path in its workspace, below a folder that exists."""
    if not uri.startswith("databricks"):
        return text(study)[:500]
    prefix = os.environ.get("MLFLOW_EXPERIMENT_NAME", "").strip().rstrip("/")
    return f"{prefix if prefix.startswith('/') else '/Shared/tqa'}-{text(study)}"[:500]


def text(value: object) -> str:
    """A value that any database can hold, which a lone surrogate or a NUL is not."""
    return str(value).encode(errors="backslashreplace").decode().replace("\0", r"\x00")


class Names:
    """Hands out the keys of one run's metrics, params, tags or files: first come, first served."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = set(reserved)

    def assign(
        self, names: Iterable[str], prefix: str, clean: Callable[[str], str] = key
    ) -> dict[str, str]:
        """A key for each name: the name itself if it can be, after `prefix` if that is taken."""
        cleaned = {name: clean(name) for name in names}
        uses = Counter(cleaned.values())
        keys: dict[str, str] = {}
        # Names that can stay as they are go first, so that no changed name takes their place.
        for name in sorted(cleaned, key=lambda n: (cleaned[n] != n or n in self._taken, n)):
            wanted = cleaned[name]
            if wanted != name and uses[wanted] > 1:
                wanted = clean(_FORBIDDEN.sub(_spell, name))
            if wanted in self._taken:
                wanted = clean(prefix + wanted)
            numbered = (f"{wanted}_{number}" for number in itertools.count(2))
            choices = itertools.chain([wanted], numbered)
            keys[name] = next(choice for choice in choices if choice not in self._taken)
            self._taken.add(keys[name])
        return keys


def _spell(match: re.Match[str]) -> str:
    """`acc%` becomes `acc_percent`, which says more than a number would."""
    name = unicodedata.name(match[0], f"{ord(match[0]):x}")
    return "_" + name.lower().removesuffix(" sign").replace(" ", "_")

"""Noticing jobs that meet, one after the other, in files outside their own output folders."""

from collections.abc import Container, Mapping

from tqa_lib.base.progress import console
from tqa_lib.identity.changes import in_brief
from tqa_lib.identity.inputs import ABSENT, Observed
from tqa_lib.identity.observer import FOLDER
from tqa_lib.identity.project import shown

# What the first job puts in such a folder is a download, which any job would have fetched.
_DOWNLOADS = {".cache", "<data>", "data", "dataset", "datasets", "downloads", "raw"}


class Leftovers:
    def __init__(self, written: Mapping[str, Container[str]]) -> None:
        """`written` are the paths that jobs have written, with the digests that they left."""
        self._written = written
        self._left: dict[str, str] = {}
        self._said: set[str] = set()

    def warnings(self, observed: Observed, prepared: Container[str]) -> list[str]:
        """For the table. What `prepare` wrote is meant to be shared."""
        inherited = [
            name
            for name, content in observed.inputs.files.items()
            if content not in (ABSENT, FOLDER)
            and content in self._written.get(name, ())
            and name not in prepared
        ]
        downloads = [name for name in inherited if _DOWNLOADS.intersection(name.split("/")[:-1])]
        self._say_once(downloads, "Trials share {}, which one of them wrote.")
        found = []
        if others := [shown(name) for name in inherited if name not in downloads]:
            found.append(f"read {in_brief(others)}, which another trial wrote")
        if observed.continued:
            changed = in_brief(list(map(shown, observed.continued)))
            found.append(f"read {changed} as an earlier run left it, and changed it")
        return found

    def note(self, observed: Observed) -> None:
        """Call it for each job that finishes."""
        left = {name: observed.written[name] for name in observed.replaced}
        lost = [name for name, content in left.items() if self._left.get(name, content) != content]
        self._left |= left
        self._say_once(
            lost,
            "Trials write over each other's {}, so only the last one's is kept. What a trial"
            " writes to its own output folder is kept with it.",
        )

    def _say_once(self, names: list[str], message: str) -> None:
        if names and message not in self._said:
            self._said.add(message)
            console.print(message.format(in_brief(list(map(shown, names)))), style="yellow")

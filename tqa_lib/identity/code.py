"""What a job's code comes to: digests of the source and the values that can reach it."""

import functools
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tqa_lib.identity.hashing import digest
from tqa_lib.identity.normalise import normalise
from tqa_lib.identity.project import Project

SCRIPT = "__main__"


@dataclass(frozen=True)
class Source:
    """What counted of a file, in a form that can be checked without running anything."""

    file: str
    needed: tuple[str, ...]
    is_script: bool
    digest: str

    def is_unchanged(self, project: Project) -> bool:
        with suppress(OSError, SyntaxError, ValueError):
            source = Path(project.path(self.file)).read_bytes()
            now = normalise(source, frozenset(self.needed), self.is_script)
            return digest(now.text) == self.digest
        return False


@dataclass(frozen=True)
class Code:
    """The code and state that can reach some functions."""

    parts: dict[str, str]
    """Digests by label: a module's name for its source, and `module:name` for a value."""
    sources: tuple[Source, ...]
    strings: frozenset[str]
    libraries: frozenset[str]
    """The modules that its values come from."""
    unknown: tuple[str, ...]
    """What in it may have come from a file before anyone was watching."""
    opened: frozenset[str]
    """The files that the script has read into a library's state, or still holds open.

    No job is seen to open them, and no value that can be hashed has their content.
    """
    imports: frozenset[str]
    """The modules that it imports when it is called."""
    sets_threads: bool
    """Whether the user's code chooses how many threads torch uses."""
    home: str = SCRIPT
    """The module that defines its first function."""

    @functools.cached_property
    def digest(self) -> str:
        """The same whether that module is the script, or is imported by another."""
        roles = {SCRIPT: "the script", self.home: SCRIPT}
        labels = (label.partition(":") for label in self.parts)
        named = [roles.get(module, module) + colon + name for module, colon, name in labels]
        return digest(dict(zip(named, self.parts.values(), strict=True)))

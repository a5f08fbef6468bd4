"""The `tqa` command in the test's own process, which saves its imports."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout

import pytest

from tqa_lib.app import main


class Tqa:
    def __init__(self, workspace):
        self.workspace, self.said = workspace, ""

    def __call__(self, *words, status=0):
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ending:
            main([*map(str, words), "--workspace", str(self.workspace)])
        self.said = err.getvalue()
        assert ending.value.code == status, self.said
        return out.getvalue()

    def json(self, *words):
        return json.loads(self(*words, "--format", "json"))

    def refusal(self, *words):
        self(*words, status=2)
        return self.said


def snapshot(folder):
    """Differs after any write under the folder."""
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in folder.rglob("*")}

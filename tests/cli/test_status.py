import os
import subprocess

import pytest

from tests.lab import ROOT, TQA
from tqa_lib.cli.status import exit_status


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_command_whose_reader_has_left_ends_quietly(unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [TQA, "table", ROOT / "results/table2.json.gz"],
        stdout=writer,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_another_broken_pipe_is_reported(capsys):
    def command():
        reader, writer = os.pipe()
        os.close(reader)
        with os.fdopen(writer, "wb", buffering=0) as pipe:
            pipe.write(b".")

    assert exit_status(command) == 2
    assert "Broken pipe" in capsys.readouterr().err

"""How long a sweep takes to see that a large data folder is unchanged.

    python -m benchmarks.inputs

Each check is a new process, as each sweep is.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

CHECK = """
import sys, time
from pathlib import Path
from tqa_lib.identity.changes import Present
from tqa_lib.identity.project import Project

data, opened = sys.argv[1], []
sys.addaudithook(lambda event, given: event == "open" and opened.append(str(given[0])))
began = time.monotonic()
Present(Project(Path(data).parent, data=Path(data))).content(data)
print(time.monotonic() - began, sum(path.startswith(data) for path in opened))
"""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    files, rows = parser.parse_args().files, []
    with tempfile.TemporaryDirectory() as name:
        for number in range(files):
            (folder := Path(name, "data", str(number // 1000))).mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.txt").write_text(str(number))
        time.sleep(3)  # a file that has only just been written is always read again
        environment = os.environ | {"TQA_CACHE": f"{name}/cache"}
        for label in ("the first check", "a later one"):
            command = [sys.executable, "-c", CHECK, f"{name}/data"]
            seconds, read = subprocess.check_output(command, env=environment, text=True).split()
            rows.append((label, float(seconds), int(read)))
    print(tabulate(rows, [f"{files:,} files", "seconds", "files read"], floatfmt=".1f"))

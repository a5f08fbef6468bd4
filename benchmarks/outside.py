"""What `tqa run` adds to a trial: the time between endings, against the command run alone.

    python -m benchmarks.outside

One trial runs at a time, so that neither side shares a core. Start-up is left out.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from tqa_lib.engine.backend.placement import usable_cpus

CURVE = "for step in range(200): print('accuracy', step)"
SCRIPTS = {"prints 200 scores": CURVE, "imports torch first": f"import torch\n{CURVE}"}


def alone(folder: str, trials: int) -> float:
    environment = os.environ | {"OMP_NUM_THREADS": str(usable_cpus())}
    began = time.monotonic()
    for _ in range(trials):
        command = [sys.executable, "train.py"]
        subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return (time.monotonic() - began) / trials


def in_a_sweep(folder: str, trials: int) -> float:
    tqa = str(Path(sys.executable).with_name("tqa"))
    command = [tqa, "run", "--metric", r"accuracy=accuracy (\S+)"]
    command += ["--seeds", str(trials + 1), "--cpus-per-trial", str(usable_cpus())]
    command += ["--workspace", folder, "--", sys.executable, "train.py", "{seed}"]
    with subprocess.Popen(
        command, cwd=folder, text=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as sweep:
        assert sweep.stderr
        endings = [time.monotonic() for line in sweep.stderr if re.match(r"\[\d+/", line)]
    if sweep.returncode:
        sys.exit("the sweep failed")
    return (endings[-1] - endings[0]) / trials


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    trials, rows = parser.parse_args().trials, []
    for label, source in SCRIPTS.items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "train.py").write_text(source)
            plain, swept = alone(folder, trials), in_a_sweep(folder, trials)
        rows.append((label, plain, swept, swept - plain))
    print(tabulate(rows, ["seconds a trial", "alone", "under tqa run", "added"], floatfmt=".2f"))

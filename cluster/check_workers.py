"""Try the head's login to each worker. `ray up` succeeds even when no worker can ever join."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def refusal(worker: str, auth: dict[str, str]) -> str | None:
    """Why a login with the autoscaler's own options fails, if it does."""
    options = ["BatchMode=yes", "ConnectTimeout=20", "IdentitiesOnly=yes", "LogLevel=error"]
    options += ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"]
    if "ssh_private_key" in auth:
        options.append(f"IdentityFile={auth['ssh_private_key']}")
    command = ["ssh", *(f"-o{option}" for option in options), "-l", auth["ssh_user"], worker, ":"]
    login = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return login.stderr.strip() if login.returncode else None


def main() -> None:
    launch = json.loads((Path.home() / "ray_bootstrap_config.yaml").read_bytes())
    workers = launch["provider"].get("worker_ips", [])
    with ThreadPoolExecutor(32) as pool:
        refusals = list(pool.map(lambda worker: refusal(worker, launch["auth"]), workers))
    for worker, reason in zip(workers, refusals, strict=True):
        if reason is not None:
            print(f"warning: the head cannot log in to {worker}: {reason}", file=sys.stderr)
    if workers and None not in refusals:
        sys.exit(
            "error: the head can log in to none of the workers. Check worker_ips, and authorise"
            " the head's SSH key on them or set ssh_private_key in the cluster's file."
        )


if __name__ == "__main__":
    main()

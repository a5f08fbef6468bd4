"""Joining a Ray cluster, and finding what machines it has or may grow."""

import logging
import os
from pathlib import Path

import ray
import yaml

from tqa_lib.engine.embedded import LOOPBACK
from tqa_lib.engine.placement import Machine
from tqa_lib.errors import InputError


def connect(address: str, *, embedded: bool) -> None:
    if address.startswith(("ray://", "http://", "https://")):
        raise InputError(
            f"{address} reaches a cluster from outside, and a sweep must run on one of its nodes."
            " Start it there with `ray exec`, as docs/cluster.md shows."
        )
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    where = {"_node_ip_address": LOOPBACK} if embedded else {}
    try:
        ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False, **where)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot join the Ray cluster at {address}: {reason}") from error


def machines(*, embedded: bool) -> list[Machine]:
    """The living nodes, and those that the autoscaler may add."""
    shapes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    launch_file = Path.home() / "ray_bootstrap_config.yaml"  # `ray up` leaves it on the head
    if not embedded and launch_file.exists():
        for kind in (
            yaml.safe_load(launch_file.read_bytes()).get("available_node_types", {}).values()
        ):
            shapes += [kind.get("resources", {})] * min(kind.get("max_workers", 0), 1000)
    return [Machine(shape.get("CPU", 0), shape.get("GPU", 0)) for shape in shapes]

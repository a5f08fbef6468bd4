"""Joining a Ray cluster, and finding what machines it has or may grow."""

import logging
import os
import socket
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ray
import yaml

from tqa_lib.base.errors import InputError
from tqa_lib.engine.backend.capacity import Survey
from tqa_lib.engine.backend.nodes import ray_internals
from tqa_lib.engine.backend.nodes.embedded import LOOPBACK
from tqa_lib.engine.backend.placement import Machine

_FROM_OUTSIDE = (
    "a sweep must run on one of its nodes. Start it there with `ray exec`, as docs/cluster.md shows"
)
_MOST_WORKERS = 1000  # Ray's stand-in for "no limit" can be far larger


def connect(address: str, *, embedded: bool) -> None:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    where = {"_node_ip_address": LOOPBACK} if embedded else {}
    try:
        if not embedded and address != "auto":
            _check(address)
        with ray_internals.keeping_signal_handlers():
            ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False, **where)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot join the Ray cluster at {address}: {reason}") from error


def surveyor() -> Callable[[], Survey]:
    """A function that describes the joined cluster as it is when called."""
    file = ray_internals.autoscaler_file(ray.get_runtime_context().gcs_address)
    launch = yaml.safe_load(file.read_bytes()) if file else {}
    return lambda: survey([node["Resources"] for node in ray.nodes() if node["Alive"]], launch)


def survey(nodes: Iterable[Mapping[str, float]], launch: Mapping[str, Any]) -> Survey:
    """A cluster, from its living nodes' resources and its autoscaler's configuration."""
    shapes = list(nodes)
    heads = [shape for shape in shapes if ray_internals.HEAD_RESOURCE in shape]
    kinds = launch.get("available_node_types", {}).values()
    # A cloud's workers are described in advance, and the living ones are among those.
    described = [
        kind["resources"]
        for kind in kinds
        if kind.get("resources")
        for _ in range(min(kind.get("max_workers", 0), _MOST_WORKERS))
    ]
    if described:
        return Survey(_machines(heads + described), launched=_machines(shapes))
    awaited = sum(kind.get("min_workers", 0) for kind in kinds) - len(shapes) + len(heads)
    return Survey(_machines(shapes), max(awaited, 0))


def _machines(shapes: Iterable[Mapping[str, float]]) -> list[Machine]:
    return [Machine(shape.get("CPU", 0), shape.get("GPU", 0)) for shape in shapes]


def _check(address: str) -> None:
    """Refuse at once what Ray would go on trying for minutes."""
    if "://" in address:
        raise ValueError(_FROM_OUTSIDE)
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise ValueError("an address is HOST:PORT or auto")
    socket.create_connection((host.strip("[]"), int(port)), timeout=20).close()
    if not ray_internals.is_running_here():
        raise ValueError(f"Ray is not running on this machine, and {_FROM_OUTSIDE}")

"""How many trials a cluster has room for, while its workers come and go."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tqa_lib.base.errors import InputError
from tqa_lib.base.progress import console
from tqa_lib.engine.backend.placement import Machine, Placement, Share

PATIENCE = 30 * 60
"""Seconds to wait for workers without which a sweep cannot start. They may be installing."""
GRACE = 60
"""Seconds to wait for workers that might bring GPUs, once others have joined without any."""
_INTERVAL = 2


@dataclass(frozen=True)
class Survey:
    """A cluster at one moment."""

    machines: Sequence[Machine]
    """The head and its workers, or all the workers that its autoscaler may launch."""
    awaited: int = 0
    """Workers that belong to it but have not joined, of which nothing more is known."""


class Capacity:
    """Fixes each trial's share at the start of a sweep. The number of slots follows the cluster."""

    def __init__(self, placement: Placement, survey: Callable[[], Survey]) -> None:
        self._survey = survey
        self.share = _settle(placement, survey)
        self._slots = self.share.slots
        self._surveyed = time.monotonic()

    def slots(self) -> int:
        """At least one, so that a job is left waiting for a machine that has gone."""
        if time.monotonic() - self._surveyed > _INTERVAL:
            slots = replace(self.share, machines=self._survey().machines).slots
            if slots != self._slots:
                console.print(
                    f"The cluster now has room for {slots} at a time"
                    if slots
                    else "No machine that can run a trial is left. Waiting for one to come back"
                )
            self._slots, self._surveyed = slots, time.monotonic()
        return max(self._slots, 1)


def _settle(placement: Placement, survey: Callable[[], Survey]) -> Share:
    """A trial's share, as soon as the workers that are still to join are unlikely to change it."""
    began, announced = time.monotonic(), 0
    while True:
        seen, waited = survey(), time.monotonic() - began
        final = not seen.awaited or waited > PATIENCE
        try:
            share = placement.share(seen.machines)
        except InputError as error:
            if final:
                raise
            reason = f"So far, {error}"
        else:
            others_have_none = len(seen.machines) > 1 and waited > GRACE
            if final or share.gpus or placement.gpus == 0 or others_have_none:
                return share
            reason = "They may have GPUs; --gpus-per-trial 0 starts without them"
        if seen.awaited != announced:
            console.print(f"Waiting for workers to join ({seen.awaited} to come). {reason}")
            announced = seen.awaited
        time.sleep(_INTERVAL)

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
REMINDER = 5 * 60
"""Seconds between reminders that an autoscaler has launched no worker."""
_INTERVAL = 2


@dataclass(frozen=True)
class Survey:
    """A cluster at one moment."""

    machines: Sequence[Machine]
    """The head and its workers, or all the workers that its autoscaler may launch."""
    awaited: int = 0
    """Workers that belong to it but have not joined, of which nothing more is known."""
    launched: Sequence[Machine] | None = None
    """Where an autoscaler launches the workers, those of `machines` that exist."""


class Capacity:
    """Settles each trial's share at the start of a sweep. The slots follow the cluster."""

    def __init__(self, placement: Placement, survey: Callable[[], Survey]) -> None:
        self._survey = survey
        self.share = _settle(placement, survey)
        self.usual_gpus = self.share.gpus
        self._slots = self.share.slots
        self._surveyed = time.monotonic()
        self._waiting_since: float | None = None
        self._reminders = 0

    def resize(self, gpus: float) -> None:
        """Give each job from now on another share of a card."""
        if gpus != self.share.gpus:
            self.share = replace(self.share, gpus=gpus, machines=self._survey().machines)
            self._slots = self.share.slots

    def slots(self) -> int:
        """At least one, so that a job is left waiting for a machine that has gone."""
        if time.monotonic() - self._surveyed > _INTERVAL:
            seen = self._survey()
            self._mind_the_autoscaler(seen)
            slots = replace(self.share, machines=seen.machines).slots
            if slots != self._slots:
                console.print(
                    f"The cluster now has room for {slots} at a time"
                    if slots
                    else "No machine that can run a trial is left. Waiting for one to come back"
                )
            self._slots, self._surveyed = slots, time.monotonic()
        return max(self._slots, 1)

    def _mind_the_autoscaler(self, seen: Survey) -> None:
        """It launches a worker only for a job that is waiting, so such a job must be given out."""
        if seen.launched is None or replace(self.share, machines=seen.launched).slots:
            self._waiting_since, self._reminders = None, 0
        elif self._waiting_since is None:
            self._waiting_since = time.monotonic()
            console.print("Waiting for the autoscaler to launch a worker. Nothing runs until then")
        elif (waited := time.monotonic() - self._waiting_since) // REMINDER > self._reminders:
            self._reminders = int(waited // REMINDER)
            console.print(
                f"Still no worker after {waited / 60:.0f} minutes. `ray monitor` on the cluster's"
                " file says why, such as a quota or a missing permission"
            )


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

"""A group-sequential boundary: how strict each look must be, for all of them to keep one level.

It is Lan and DeMets's alpha spending with a power function. Its intervals and p-values are the
"repeated" ones, which hold at every look at once, and so whatever made the sweep stop.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

FIRST_LOOK = 3
SPENDING = 1.5
"""With a share t of the information, t to this power of the level has been spent."""

_LEVELS = np.array([1e-5, 1e-4, 1e-3, 0.003, 0.01, 0.025, 0.05, 0.1, 0.2, 0.4, 0.7, 0.99])
_REACH, _CELLS = 8.0, 4096
_STEPS = 10
"""The share of the variance that no seed removes is rounded down to tenths."""


@functools.cache
def looks(max_seeds: int) -> tuple[int, ...]:
    """The numbers of seeds at which rows are compared: each up to 10, then a fifth more each time.

    >>> looks(20)
    (3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 20)
    """
    found, seeds = [], FIRST_LOOK
    while seeds + seeds // 10 < max_seeds:
        found.append(seeds)
        seeds += max(seeds // 5, 1)
    return (*found, max_seeds)


@dataclass(frozen=True)
class Boundary:
    """At one of the `looks`, from the level of the whole sweep to that of this look, and back."""

    seeds: int
    max_seeds: int
    lasting: float = 0.0
    """The share of the first look's variance that the examples cause. The more of it there is,
    the less the looks can differ, and the less it costs to take them all."""

    def level(self, overall: float) -> float:
        """The two-sided p-value under which this look rejects."""
        overalls, own = self._logs
        return math.exp(np.interp(math.log(overall), overalls, own))

    def p(self, naive: float) -> float:
        """The lowest overall level at which this look would reject."""
        overalls, own = self._logs
        return math.exp(np.interp(math.log(naive), own, overalls, right=0)) if naive else 0.0

    @property
    def _logs(self) -> tuple[NDArray, NDArray]:
        lasting = min(math.floor(self.lasting * _STEPS), _STEPS - 1) / _STEPS
        overalls, by_look = _table(self.max_seeds, lasting)
        return overalls, by_look[looks(self.max_seeds).index(self.seeds)]


def nominal_levels(information: NDArray, spent: NDArray) -> NDArray:
    """Each look's own two-sided level, as [looks, cases].

    `information` is each look's share of the last one's, and `spent` is [looks, cases]: the chance
    of having rejected by then, if there is no difference. The running sum of the evidence is then
    a Brownian motion. Its density is carried from look to look, and loses its tails at each.
    """
    edges, width = np.linspace(-_REACH, _REACH, _CELLS + 1, retstep=True)
    frequencies = 2 * np.pi * np.fft.rfftfreq(_CELLS, width)
    mass = np.tile(np.diff(ndtr(edges / information[0] ** 0.5)), (spent.shape[1], 1))
    steps, shares = np.diff(information, prepend=information[0]), np.diff(spent, axis=0, prepend=0)
    levels = np.empty_like(spent)
    for look, (step, share) in enumerate(zip(steps, shares, strict=True)):
        if step:
            spread = np.fft.rfft(mass) * np.exp(-step * frequencies**2 / 2)
            mass = np.fft.irfft(spread).clip(min=0)
        tails = 2 * mass.cumsum(axis=1)
        lower = np.array([np.interp(*own, edges[1:]) for own in zip(share, tails, strict=True)])
        levels[look] = 2 * ndtr(lower / information[look] ** 0.5)
        inside = ((edges[1:] - lower[:, None]) / width).clip(0, 1)
        mass = mass * inside * inside[:, ::-1]
    return levels.clip(shares, spent)  # exact bounds, for tails too thin for the grid


@functools.cache
def _table(max_seeds: int, lasting: float) -> tuple[NDArray, NDArray]:
    """The logarithms of some overall levels, and of each look's own level for each of them."""
    variances = lasting + (1 - lasting) * FIRST_LOOK / np.array(looks(max_seeds))
    information = variances[-1] / variances
    spent = information**SPENDING
    levels = nominal_levels(information, np.outer(spent, _LEVELS))
    # A look may always reject at what it alone spends, which serves for levels below the table's.
    least = 1e-300
    levels = np.column_stack([least * np.diff(spent, prepend=0), levels])
    return np.log([least, *_LEVELS]), np.log(levels)

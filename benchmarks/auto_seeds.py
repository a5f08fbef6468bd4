"""What `--seeds auto` costs and how often it errs, in simulated studies, against 20 fixed seeds.

The boundary, the corrected intervals and the decisions are the product's. The means and variances
that they start from are worked out for many studies at once, and checked against the product's.
"""

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, stdtr

from tqa_lib.report.stats.boundary import looks
from tqa_lib.report.stats.intervals import LEVEL, Interval, holm
from tqa_lib.report.stats.samples import Sample
from tqa_lib.report.stats.sequential import Estimate, Look, estimate
from tqa_lib.report.stats.stopping import Stopping

FIXED, EXAMPLES, BATCH = 20, 400, 50

Noise = Callable[[np.random.Generator, NDArray, int], NDArray]
"""From each row's true effect, the parent's 0 first, to scores as [rows, seeds, examples]."""


def equal(rng: np.random.Generator, effects: NDArray, seeds: int) -> NDArray:
    return effects[:, None, None] + rng.normal(size=(len(effects), seeds, 1))


def unequal(rng: np.random.Generator, effects: NDArray, seeds: int) -> NDArray:
    """By turns, a row's deviation is three times its parent's or a third of it."""
    spread = np.array([1, *np.resize([3, 1 / 3], len(effects) - 1)])[:, None, None]
    usual = np.sqrt((1 + spread**2) / 2)
    return effects[:, None, None] * usual + spread * rng.normal(size=(len(effects), seeds, 1))


def skewed(rng: np.random.Generator, effects: NDArray, seeds: int) -> NDArray:
    """Most seeds are near the top and a few are far below: an exponential, of skewness -2."""
    return effects[:, None, None] + 1 - rng.exponential(size=(len(effects), seeds, 1))


def lopsided(rng: np.random.Generator, effects: NDArray, seeds: int) -> NDArray:
    """Only the rows are skewed, and they are three times as noisy: the worst case of any t-test."""
    scores = 3 * skewed(rng, effects / 3, seeds)
    scores[0] = rng.normal(size=(seeds, 1))
    return scores


def answers(luck: float) -> Noise:
    """Right or wrong on new examples, each of which suits some rows better than others.

    A seed is better or worse throughout, by about 27 x `luck` points, and lucky in single answers.
    """

    def draw(rng: np.random.Generator, effects: NDArray, seeds: int) -> NDArray:
        rows, spread = len(effects), (1 + 0.3**2 + 0.2**2 + luck**2) ** 0.5
        skill = ndtri(ndtr(0.8) + effects / 100)[:, None, None] * spread
        ease = rng.normal(size=EXAMPLES) + rng.normal(0, 0.3, (rows, 1, EXAMPLES))
        chance = rng.normal(0, luck, (rows, seeds, 1)) + rng.normal(0, 0.2, (rows, seeds, EXAMPLES))
        return 100.0 * (skill + ease + chance > 0)

    return draw


def summed_up(scores: NDArray, counts: Sequence[int]) -> NDArray:
    """What `estimate` finds at each count of seeds, for many studies at once.

    From [studies, rows, seeds, examples] to [studies, counts, rows but the parent, figures].
    """
    examples, found = scores.shape[3], []
    means = scores.mean(axis=3)
    residuals = (scores - means[..., None]) / max(examples * (examples - 1), 1) ** 0.5
    sums, squares = residuals.cumsum(axis=2), np.square(residuals).sum(axis=3).cumsum(axis=2)
    for n in counts:
        mean, averaged = means[..., :n].mean(axis=2), sums[:, :, n - 1] / n
        seeds = means[..., :n].var(axis=2, ddof=1) / n
        third = ((means[..., :n] - mean[..., None]) ** 3).sum(axis=2) / (n * (n - 1) * (n - 2))
        luck = (squares[..., n - 1] / n - np.square(averaged).sum(axis=2)) / (n - 1)
        shared = np.square(averaged[:, 1:] - averaged[:, :1]).sum(axis=2)
        difference, variance = mean[:, 1:] - mean[:, :1], shared + seeds[:, 1:] + seeds[:, :1]
        spread = (seeds[:, 1:] ** 2 + seeds[:, :1] ** 2) / (n - 1) + shared**2 / (EXAMPLES - 1)
        freedom, error = variance**2 / spread, variance**0.5
        p = 2 * stdtr(freedom, -abs(difference) / error)
        lasting = (shared - luck[:, 1:] - luck[:, :1]).clip(min=0)
        skew = (third[:, 1:] - third[:, :1]) / error**3
        found.append(np.stack([difference, p, error, freedom, lasting, skew], axis=-1))
    return np.stack(found, axis=1)


class Study:
    def __init__(self, figures: Mapping[int, list[list[float]]], clusters: int | None) -> None:
        self._figures, self._clusters = figures, clusters

    def estimate(self, row: int, look: Look) -> Estimate:
        difference, p, error, freedom, lasting, skew = self._figures[look.seeds][row]
        plain = Interval(difference, difference, p, error, freedom, 0)  # its ends are never read
        return Estimate(plain, look.seeds, lasting, self._clusters, look, skew)

    def sweep(self, max_seeds: int, margin: float | None = None) -> Stopping:
        stopping = Stopping(map(str, range(len(self._figures[FIXED]))), max_seeds, margin)
        while stopping.open:
            stopping.look({row: self.estimate(int(row), stopping.next) for row in stopping.open})
        return stopping

    def fixed(self) -> list[bool]:
        return [p is not None and p < LEVEL for p in holm([f[1] for f in self._figures[FIXED]])]


def drawn(noise: Noise, effects: Sequence[float], studies: int, *limits: int) -> Iterator[Study]:
    """The first of each batch is checked against the product's own `estimate`."""
    rng = np.random.default_rng(0)
    counts = sorted({FIXED}.union(*map(looks, limits)))
    for start in range(0, studies, BATCH):
        size = min(BATCH, studies - start)
        scores = np.stack([noise(rng, np.array([0, *effects]), counts[-1]) for _ in range(size)])
        clusters = EXAMPLES if scores.shape[3] > 1 else None
        figures = summed_up(scores, counts).tolist()
        batch = [Study(dict(zip(counts, own, strict=True)), clusters) for own in figures]
        look = Look(int(rng.choice(looks(limits[0]))), limits[0])
        b, a = scores[0, :2, : look.seeds]
        sample = Sample("paired", [a, b], np.arange(clusters)) if clusters else Sample("seeds", [])
        own = estimate(sample, a, b, look)
        batched = batch[0].estimate(0, look)
        assert own and np.allclose(astuple(own.interval), astuple(batched.interval))
        yield from batch


def stopped(stopping: Stopping, reason: str) -> list[bool]:
    return [stopping.reasons[row] == reason for row in stopping.seeds]


@dataclass(frozen=True)
class Outcome:
    """Each array is [studies, rows], without the parent."""

    decided: NDArray
    fixed: NDArray
    seeds: NDArray

    @property
    def share(self) -> float:
        """Of the trials that fixed seeds take, the parent's included."""
        trials = self.seeds.sum(axis=1) + self.seeds.max(axis=1)
        return float(trials.mean() / FIXED / (self.seeds.shape[1] + 1))


def simulate(noise: Noise, effects: Sequence[float], studies: int, most: int = FIXED) -> Outcome:
    found = []
    for study in drawn(noise, effects, studies, most):
        stopping = study.sweep(most)
        found.append((stopped(stopping, "decided"), study.fixed(), list(stopping.seeds.values())))
    return Outcome(*map(np.array, zip(*found, strict=True)))


NOISES = {"equal": equal, "unequal": unequal, "skewed": skewed}


def false_positives(studies: int) -> None:
    print("| Noise | Rows | Most seeds | Any false positive | With 20 fixed | Mean seeds |")
    others = {"lopsided": lopsided, "answers": answers(0.02), "answers, lucky": answers(0.1)}
    for name, noise in (NOISES | others).items():
        for rows, most in ((1, 20), (6, 20), (1, 100)):
            found = simulate(noise, [0] * rows, studies, most)
            rates = (f"{each.any(axis=1).mean():.1%}" for each in (found.decided, found.fixed))
            print("", name, rows, most, *rates, f"{found.seeds.mean():.1f}", "", sep=" | ")


def savings(studies: int) -> None:
    print("| Noise | Effects | Trials | Power | With 20 fixed | False positives | Mean seeds |")
    cases = [(name, noise, sizes) for sizes in ((1.5, 3), (1, 2)) for name, noise in NOISES.items()]
    for name, noise, sizes in (*cases, ("answers", answers(0.02), (4, 8))):
        found = simulate(noise, np.repeat([0, *sizes], 2).tolist(), studies)
        power = (f"{each[:, 2:].mean():.1%}" for each in (found.decided, found.fixed))
        false = f"{found.decided[:, :2].any(axis=1).mean():.1%}"
        seeds = ", ".join(f"{n:.1f}" for n in found.seeds.mean(axis=0).reshape(3, 2).mean(axis=1))
        effects = f"0, {sizes[0]}, {sizes[1]}"
        print("", name, effects, f"{found.share:.1%}", *power, false, seeds, "", sep=" | ")


def margins(studies: int) -> None:
    margin = 1.5
    for rows, effect in ((1, margin), (6, margin), (1, 0)):
        sweeps = (s.sweep(FIXED, margin) for s in drawn(equal, [effect] * rows, studies, FIXED))
        found = np.mean([any(stopped(each, "within margin")) for each in sweeps])
        print(f"{rows} rows of effect {effect}: some row is within {margin} in {found:.1%}")


def coverage(studies: int) -> None:
    effects = np.array([0, 0.5, 1, 1.5, 3])
    for name, noise in NOISES.items():
        true = effects * np.resize([5, 5 / 9], len(effects)) ** (0.5 * (noise is unequal))
        sweeps = (study.sweep(FIXED) for study in drawn(noise, effects.tolist(), studies, FIXED))
        found = [[s.estimates[row] for row in s.seeds] for s in sweeps]
        ends = [[(e.interval.low, e.difference, e.interval.high) for e in own] for own in found]
        low, middle, high = np.moveaxis(np.array(ends), 2, 0)
        held, bias = ((low <= true) & (true <= high)).mean(axis=0), middle.mean(axis=0) - true
        print(f"{name}: effects {true.round(2)}, held {held.round(3)}, bias {bias.round(2)}")


def raising(studies: int) -> None:
    limits = (20, 40, 100)
    found = np.array(
        [
            [stopped(study.sweep(most), "decided")[0] for most in limits]
            for study in drawn(equal, [0], studies, *limits)
        ]
    )
    for count in (1, 2, 3):
        print(f"decided under any of {limits[:count]}: {found[:, :count].any(axis=1).mean():.1%}")


def main() -> None:
    parts = {each.__name__: each for each in (false_positives, savings, coverage, margins, raising)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    args = parser.parse_args()
    for name in args.only:
        parts[name](args.studies)


if __name__ == "__main__":
    main()

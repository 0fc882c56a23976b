"""One analysis repeated over perturbed cohorts, and what that does to its findings and calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kitsview.analyses.findings import CALLS_KEPT, Finding
from kitsview.core.properties import cached_property
from kitsview.stats.distributions import Z_95

_NOTHING = Finding("", "", np.nan)


@dataclass(frozen=True)
class Run:
    bias_mm: float
    draw: int
    """From 1 under random error; 0 for an even bias, or as drawn."""
    dice: float
    findings: Mapping[str, Finding]
    calls: pd.Series | None = None


@dataclass(frozen=True, eq=False)
class Propagated:
    drawn: Run
    others: Sequence[Run]

    @cached_property
    def biased(self) -> list[Run]:
        """By rising bias, with the one as drawn among them."""
        runs = [self.drawn, *(run for run in self.others if not run.draw)]
        return sorted(runs, key=lambda run: run.bias_mm)

    @cached_property
    def random(self) -> list[Run]:
        return [run for run in self.others if run.draw]

    @cached_property
    def moving(self) -> list[str]:
        """The findings that contours affect; or all, if it is news that none moves."""
        own = {key: each.estimate for key, each in self.drawn.findings.items()}
        known = [key for key in own if np.isfinite(own[key])]
        return [
            key
            for key in known
            if key == CALLS_KEPT
            or not np.allclose(self.values(self.others, key), own[key], 1e-9, 0)
        ] or known

    def per_step(self, key: str) -> "Propagated":
        """With that ratio for the step that it has as drawn, as its forest plot shows it."""
        step = self.drawn.findings[key].step

        def stepped(run: Run) -> Run:
            own = {key: run.findings[key].per(step)} if key in run.findings else {}
            return replace(run, findings={**run.findings, **own})

        return self if step == 1 else Propagated(stepped(self.drawn), [*map(stepped, self.others)])

    def values(self, runs: Sequence[Run], key: str, field: str = "estimate") -> np.ndarray:
        return np.array([getattr(run.findings.get(key, _NOTHING), field) for run in runs], float)

    def overturning(self, key: str, way: int) -> float:
        """The least bias, inwards for −1, at which significance or its direction is another.

        It is interpolated between the two runs on either side. NaN if there is none.
        """
        runs = [run for run in self.biased[::way] if way * run.bias_mm >= 0]
        z, biases = self.values(runs, key, "z"), np.array([run.bias_mm for run in runs])
        if not np.isfinite(z[0]):
            return np.nan
        z, biases = z[np.isfinite(z)], biases[np.isfinite(z)]
        verdicts = verdict(z)
        for after in np.flatnonzero(verdicts != verdicts[0])[:1]:
            edge, before = Z_95 * (verdicts[0] or verdicts[after]), after - 1
            share = (edge - z[before]) / (z[after] - z[before])
            return float(biases[before] + share * (biases[after] - biases[before]))
        return np.nan

    def findings(self) -> pd.DataFrame:
        rows = []
        for key in self.moving:
            own, draws = self.drawn.findings[key], self.values(self.random, key)
            z, draws = self.values(self.random, key, "z"), draws[np.isfinite(draws)]
            low, high = np.percentile(draws, (2.5, 97.5)) if len(draws) else (np.nan, np.nan)
            with np.errstate(divide="ignore", invalid="ignore"):
                spans = np.array([low, high, own.lower, own.upper])
                spans = np.log(spans) if own.is_ratio else spans
                width = 100 * (spans[1] - spans[0]) / (spans[3] - spans[2])
            tested = np.isfinite(own.z) and len(z)
            rows.append(
                {
                    "finding": key,
                    "estimate": own.estimate,
                    "measure": own.measure,
                    "lower": own.lower,
                    "upper": own.upper,
                    "contour_lower": low,
                    "contour_upper": high,
                    "width_percent": width,
                    "overturned_percent": (
                        100 * (verdict(z) != verdict(own.z)).mean() if tested else np.nan
                    ),
                    "inward_mm": -self.overturning(key, -1),
                    "outward_mm": self.overturning(key, 1),
                }
            )
        return pd.DataFrame(rows)

    def changed_calls(self, runs: Sequence[Run]) -> np.ndarray:
        """Runs × patients. One whom a run had to leave out does not count as changed."""
        own = self.drawn.calls
        assert own is not None
        calls = [own.iloc[:0] if run.calls is None else run.calls for run in runs]
        aligned = [each.reindex(own.index) for each in calls]
        changed = [(each.notna() & (each != own)).to_numpy() for each in aligned]
        return np.array(changed, bool).reshape(len(runs), len(own))

    def patients(self) -> pd.DataFrame:
        """Those whose call changes in any run, the least secure first."""
        assert self.drawn.calls is not None
        sizes = np.abs([run.bias_mm for run in self.biased])[:, None]
        least = np.where(self.changed_calls(self.biased), sizes, np.inf).min(axis=0)
        share = self.changed_calls(self.random).sum(axis=0) / max(len(self.random), 1)
        table = pd.DataFrame(
            {
                "case": self.drawn.calls.index,
                "call": self.drawn.calls.to_numpy(),
                "changed_percent": 100 * share,
                "least_bias_mm": np.where(np.isfinite(least), least, np.nan),
            }
        )[(share > 0) | np.isfinite(least)]
        order = ["changed_percent", "least_bias_mm"]
        return table.sort_values(order, ascending=[False, True], ignore_index=True)

    def runs(self, key: str) -> pd.DataFrame:
        runs = [*self.biased, *self.random]
        table = pd.DataFrame(
            {
                "bias_mm": [run.bias_mm for run in runs],
                "draw": pd.array([run.draw or None for run in runs], "Int64"),
                "dice": [run.dice for run in runs],
                **{name: self.values(runs, key, name) for name in ("estimate", "lower", "upper")},
            }
        )
        if self.drawn.calls is None:
            return table
        return table.assign(changed=self.changed_calls(runs).sum(axis=1))


def verdict(z: np.ndarray | float) -> np.ndarray:
    """1 or −1 where significant, by direction, and otherwise 0."""
    return np.where(np.abs(z) > Z_95, np.sign(z), 0)

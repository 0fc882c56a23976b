"""How two columns depend on each other once each is reduced to its ranks."""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import Analysis, BaseParams, ColumnChoice
from kitsview.analyses.feature_choice import chosen_features
from kitsview.analyses.rows import Rows, chosen_rows
from kitsview.analyses.wording import COMMON_COLUMNS
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, format_p
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, Band, Figure, HeatMap, Line, Panel, Points
from kitsview.core.result import Result
from kitsview.stats import copula
from kitsview.stats.collinearity import is_constant
from kitsview.stats.correlation import Correlation, kendall, pearson, spearman

_METHODS = {
    "pearson": "Pearson’s r",
    "spearman": "Spearman’s rho",
    "kendall": "Kendall’s tau",
    "gaussian": "Gaussian copula’s rho",
}
_PARTNER = "pathologic_size"
_LEAST_ROWS = 10
_MANY_TIES = 0.1
_CELLS = 100
_DENSEST = 4


class Params(BaseParams):
    x: Annotated[str, ColumnChoice(("number",), default="x", or_first=True)] = Field(
        title="X axis", description="A column of numbers, along the bottom."
    )
    y: Annotated[str | None, ColumnChoice(("number",))] = Field(
        default=None,
        title="Y axis",
        description="A column of numbers, up the side. By default, pathological size if the "
        "cohort has it, or else its first numeric predictor.",
    )
    tail: float = Field(
        default=10,
        ge=1,
        le=50,
        title="Tail (%)",
        description="The share of patients, at each end, that counts as extreme.",
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    other = params.y or _partner(cohort, params.x, context)
    rows = chosen_rows(cohort, params.model_copy(update={"y": other}), context).complete()
    notes = [*rows.notes, *_check(rows)]
    x, y, cases = rows.numbers(params.x), rows.numbers(other), rows.cases
    across, up = rows.columns[params.x], rows.columns[other]
    u, v = copula.uniform_ranks(x), copula.uniform_ranks(y)
    rho, tau = copula.gaussian_correlation(u, v), kendall(x, y)
    found = pearson(x, y), spearman(x, y), tau, Correlation(rho)
    opposed = rho < 0 and tau.p < 0.05
    if opposed:
        notes.append("One falls as the other rises, so each tail is paired with its opposite.")
    paired, strength = (1 - v, -rho) if opposed else (v, rho)
    tails = _tails(u, paired, strength, np.array([params.tail]))
    curves = _tails(u, paired, strength, np.linspace(min(max(2, 500 / len(rows)), 25), 50, 25))
    names = f"“{across.label}” and “{up.label}”"
    return Result(
        summary=f"In {len(rows):,} patients, {names} have a Kendall’s tau of {tau.estimate:z.2f} "
        f"({format_p(tau.p)}). {_tail_finding(tails, params.tail)}",
        tables={
            "correlations": pd.DataFrame(
                {"method": method, "patients": len(rows), **vars(correlation)}
                for method, correlation in zip(_METHODS, found, strict=True)
            ),
            "tails": tails.rename(columns={"estimate": "dependence"}),
            "ranks": pd.DataFrame({"case": cases, "x": x, "y": y, "u": u, "v": v}),
        },
        columns={
            **COMMON_COLUMNS,
            "method": Column("Method", levels=_METHODS),
            "estimate": Column("Correlation", decimals=3),
            "tail": Column("Tail", levels={"lower": "Lower", "upper": "Upper"}),
            "share": Column("Size of tail", "%"),
            "both": Column("Extreme in both"),
            "dependence": Column("Tail dependence", decimals=3),
            "gaussian": Column("Under a Gaussian copula", decimals=3),
            "x": across,
            "y": up,
            "u": Column(f"Rank of {across.label}", decimals=3),
            "v": Column(f"Rank of {up.label}", decimals=3),
        },
        figures=[*_rank_figures(rows, (params.x, other), u, v, rho), _tail_figure(curves)],
        notes=notes,
        artefacts={"filled": {"y": other}},
    )


def _partner(cohort: Cohort, x: str, context: Context) -> str:
    if _PARTNER in cohort.record and x != _PARTNER:
        return _PARTNER
    numbers = ColumnChoice(("number",))
    others = chosen_features(cohort, None, numbers, context, lambda name, column: name != x).table
    return str((others.notna().mean() > 0.5).idxmax())


def _check(rows: Rows) -> list[str]:
    if len(rows) < _LEAST_ROWS:
        cause = f"A copula needs at least {_LEAST_ROWS} usable rows but has {len(rows)}."
        raise InputError(cause, "Loosen the filter, or choose columns with fewer gaps.")
    notes = []
    for name, column in rows.columns.items():
        if is_constant(rows.numbers(name)):
            raise InputError(f"“{column.label}” is constant.", "Choose a column that varies.")
        if (tied := rows.table[name].value_counts(normalize=True).iloc[0]) > _MANY_TIES + 1e-9:
            notes.append(
                f"{tied:.0%} of patients share one value of “{column.label}”. "
                "A copula assumes few ties, so read the density and the tails as rough."
            )
    return notes


def _tails(u: np.ndarray, v: np.ndarray, rho: float, percents: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "tail": tail,
            "share": percent,
            **vars(copula.lower_tail(first, second, percent / 100)),
            "gaussian": copula.gaussian_tail(percent / 100, rho),
        }
        for tail, first, second in (("lower", u, v), ("upper", 1 - u, 1 - v))
        for percent in percents
    )


def _tail_finding(tails: pd.DataFrame, percent: float) -> str:
    if tails["estimate"].isna().any():
        return f"Ties or too few patients leave a {percent:g}% tail empty, so it cannot be judged."
    low, high = (f"{row.both} of {row.patients}" for row in tails.itertuples())
    return (
        f"Of the first’s lowest and highest {percent:g}%, {low} and {high} are as extreme in the "
        f"second, where chance gives {percent:g}%. That says nothing of rarer extremes."
    )


def _rank_figures(
    rows: Rows, names: tuple[str, str], u: np.ndarray, v: np.ndarray, rho: float
) -> list[Figure]:
    across, up, cases = rows.columns[names[0]], rows.columns[names[1]], rows.cases.tolist()
    axes = [Axis(f"{column.label} (rank)", limits=(0, 1)) for column in (across, up)]
    measured = Points(rows.numbers(names[0]), rows.numbers(names[1]), cases)
    sides = [
        Panel(Axis(across.title), Axis(up.title), [measured], title="As measured"),
        Panel(axes[0], axes[1], [Points(u, v, cases)], title="As ranks"),
    ]
    centres = (np.arange(_CELLS) + 0.5) / _CELLS
    density = copula.gaussian_density(centres, centres[::-1, None], rho)
    surface = HeatMap(density, "Density (1 if unrelated)", (0, _DENSEST), extent=(0, 1, 0, 1))
    fitted = Panel(axes[0], axes[1], [surface, Points(u, v, cases, series=1)])
    return [
        Figure("ranks", "The values and their ranks", sides, columns=2),
        Figure("density", f"The ranks on a Gaussian copula with rho {rho:z.2f}", [fitted]),
    ]


def _tail_figure(curves: pd.DataFrame) -> Figure:
    panels = []
    for tail, own in curves.groupby("tail"):
        share, seen = own["share"].to_numpy(), own.dropna()
        marks = [
            Band(seen["share"].to_numpy(), seen["lower"].to_numpy(), seen["upper"].to_numpy()),
            Line(seen["share"].to_numpy(), seen["estimate"].to_numpy(), name="Observed, 95% band"),
            Line(share, own["gaussian"].to_numpy(), name="Gaussian copula", series=1),
            Line(share, share / 100, style="dashed", name="Unrelated", series=None),
        ]
        axes = Axis("Size of tail (%)"), Axis("Share extreme in both", limits=(0, 1.02))
        panels.append(Panel(*axes, marks, title=f"{str(tail).title()} tail"))
    return Figure("tails", "Tail dependence", panels, columns=2)


ANALYSIS = Analysis(
    title="Copula",
    summary="Two columns as ranks, with a Gaussian copula and how often both are extreme",
    params=Params,
    run=run,
    one_row_each=True,
    preset=lambda demo: {"x": "radiographic_size", "y": "pathologic_size"},
)

"""Phrases and table headings that analyses share."""

from collections.abc import Iterable, Sequence

from kitsview.core.columns import Column, Dictionary
from kitsview.stats.few_clusters import FEW, are_few

COMMON_COLUMNS: Dictionary = {
    "case": Column("Case", kind="text", role="id"),
    "patients": Column("Patients"),
    "events": Column("Events"),
    "lower": Column("Lower 95%", decimals=3),
    "upper": Column("Upper 95%", decimals=3),
    "statistic": Column("Chi-square", decimals=2),
    "df": Column("Degrees of freedom"),
    "p": Column("p", decimals=3, floor=0.001),
}


_SPELLINGS = {
    "knn": "k-nearest neighbours",
    "k-means": "k-means",
    "svm": "Support-vector machine",
    "youden": "Youden’s index",
    "staple": "STAPLE",
    "auc": "AUC",
    "bsgc": "BSGC",
    "shap": "SHAP values",
    "delong": "DeLong",
    "delong_tests": "DeLong’s tests",
    "hosmer_lemeshow": "Hosmer–Lemeshow",
}
_NAMES = "Cox Dice Firth Gaussian Gompertz Kendall Pearson Spearman Ward Weibull Youden"


def choice_title(choice: str) -> str:
    """An option's value, as a form shows it."""
    return _SPELLINGS.get(choice) or choice.replace("-", " ").replace("_", " ").capitalize()


def in_sentence(title: str) -> str:
    """Without its capital, unless it begins with a name or an abbreviation."""
    first = title.split(" ")[0]
    keeps = first.startswith(tuple(_NAMES.split())) or any(map(str.isupper, first[1:]))
    return title if keeps else title[:1].lower() + title[1:]


def listed(words: Iterable[str]) -> str:
    """Such as “a, b and c”."""
    *rest, last = words
    return f"{', '.join(rest)} and {last}" if rest else last


def listed_in_part(words: Sequence[str], most: int) -> str:
    """Such as “a, b and 7 more”. One more is named, since that takes no longer."""
    rest = len(words) - most
    return listed([*words[:most], f"{rest:,} more"] if rest > 1 else words)


def with_unit(number: str, column: Column) -> str:
    return f"{number} {column.unit}".strip()


def without_interval(estimate: float) -> str:
    return f"{estimate:#.3g}".rstrip(".") + " (no interval)"


def few_clusters(patients: Iterable[int]) -> str:
    """To follow a sentence on robust errors, which need many clusters."""
    return are_few(patients) * (
        f" With under {FEW} patients, the errors come from leaving each out in turn, and intervals "
        "and p-values from the t and F distributions. A term that rests on one patient has neither."
    )

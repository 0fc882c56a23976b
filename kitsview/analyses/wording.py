"""Phrases and table headings that analyses share."""

from collections.abc import Iterable

from kitsview.core.columns import Column, Dictionary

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


def choice_title(choice: str) -> str:
    """An option's value, as a form shows it."""
    return _SPELLINGS.get(choice) or choice.replace("-", " ").replace("_", " ").capitalize()


def listed(words: Iterable[str]) -> str:
    """Such as “a, b and c”."""
    *rest, last = words
    return f"{', '.join(rest)} and {last}" if rest else last


def with_unit(number: str, column: Column) -> str:
    return f"{number} {column.unit}".strip()

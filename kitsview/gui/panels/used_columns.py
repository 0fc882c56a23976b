"""The columns that a run worked out for the fields that were left empty."""

from kitsview.core.result import Result

_LISTED_IN = {
    "features": "feature",
    "predictors": "predictor",
    "columns": "column",
    "acquisition": "acquisition",
}
"""By parameter, the field of a result's tables whose levels are the columns that it stood for."""


def used_columns(result: Result) -> dict[str, list[str]]:
    used = {
        parameter: list(result.columns[field].levels)
        for parameter, field in _LISTED_IN.items()
        if field in result.columns
    }
    if model := result.artefacts.get("model"):
        used["predictors"] = [own.name for own in model.inputs]
    for parameter, value in result.artefacts.get("filled", {}).items():
        used[parameter] = [value] if isinstance(value, str) else list(value or ())
    return {name: own for name, own in used.items() if own and not result.params.get(name)}

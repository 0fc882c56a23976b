"""Which of a result's findings, features or methods is the one on show."""

from collections.abc import Mapping

_MOST_LISTED = 8


def shown_choice(given: str | None, titles: Mapping[str, str], usual: str) -> tuple[str, list[str]]:
    """By key or by title, with a note if there is none such.

    That is no error, since a choice left over from the last run would waste a long one.
    """
    if given is None or given in titles:
        return given or usual, []
    for key, title in titles.items():
        if given.casefold() in (key.casefold(), title.casefold()):
            return key, []
    listed = "; ".join([*titles.values()][:_MOST_LISTED]) + "; …" * (len(titles) > _MOST_LISTED)
    return usual, [f"There is no “{given}” to show. The choices are: {listed}."]

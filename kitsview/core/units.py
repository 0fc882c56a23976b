"""Units that convert into each other, and how they are spelled."""

LENGTHS_MM = {"mm": 1.0, "cm": 10.0, "m": 1000.0}
AREAS_MM2 = {"mm²": 1.0, "cm²": 100.0}
VOLUMES_MM3 = {"mm³": 1.0, "cm³": 1000.0, "mL": 1000.0, "L": 1e6}
DURATIONS_DAYS = {
    "min": 1 / 1440,
    "hours": 1 / 24,
    "days": 1.0,
    "weeks": 7.0,
    "months": 365.25 / 12,
    "years": 365.25,
}
SCALES = (LENGTHS_MM, AREAS_MM2, VOLUMES_MM3, DURATIONS_DAYS)

_SPELLINGS = {
    **{unit.lower().replace("²", "2").replace("³", "3"): unit for own in SCALES for unit in own},
    **{unit.lower(): unit for own in SCALES for unit in own},
    "cc": "cm³",
    "minutes": "min",
}
AMBIGUOUS_IN_NAMES = ("m", "l", "min", "cc")
"""They may also stand for months, left, minimum and craniocaudal."""


def known_unit(text: str) -> str:
    """As the scales spell it. Empty if it is on none."""
    return _SPELLINGS.get(text.lower().replace("^", ""), "")


def conversion(unit: str, wanted: str) -> float | None:
    """The factor from one to the other, if there is one."""
    if unit == wanted:
        return 1.0
    unit, wanted = known_unit(unit), known_unit(wanted)
    return next((own[unit] / own[wanted] for own in SCALES if {unit, wanted} <= own.keys()), None)

"""What TRIPOD+AI (2024) and CLAIM (2024 update) ask of a report, by topic, in our own words."""

from collections.abc import Collection, Mapping

import pandas as pd

from kitsview.core.columns import Column, Dictionary

# A topic, its items in TRIPOD+AI and in CLAIM, and the parts of the card that answer it.
# A topic with no parts is for the paper itself.
_TOPICS: tuple[tuple[str, str, str, str], ...] = (
    ("Title and abstract", "1, 2", "1, 2", ""),
    ("Background and aims", "3a, 3c, 4", "3, 4, 6", ""),
    ("Purpose and users", "3b, 27b", "3", "intended_use not_for"),
    ("Source of the data", "5", "5, 7", "training data_source"),
    ("Setting and eligibility", "6", "8, 10", "population"),
    ("Scanning protocol", "", "13", "scans"),
    ("Outcome", "8", "14–17", "outcome reference"),
    ("Predictors", "9", "18", "predictors contours"),
    ("Preparing the data", "7, 12b", "9", "preparation"),
    ("Missing values", "11", "12", "gaps"),
    ("Size of the study", "10, 21", "21", "training study_size"),
    ("Splitting the data", "12a", "19, 20, 32", "folds"),
    ("Fitting and tuning", "12c, 13", "22, 24–27", "learner"),
    ("Software", "", "23", "software"),
    ("Measures and intervals", "12e", "28, 29", "performance"),
    ("Output and threshold", "12g, 15", "22", "output"),
    ("Fairness and subgroups", "14, 23a", "", "fairness"),
    ("Sites and scanners", "12d, 23b", "", "scanners"),
    ("Robustness", "", "30", "sensitivity"),
    ("Explaining the model", "", "31", ""),
    ("Testing on new patients", "16, 20c", "33", "new_patients"),
    ("Flow of patients", "20a", "35", "flow"),
    ("Who the patients were", "20b", "36", "predictors population"),
    ("Performance", "23a", "37, 38", "performance"),
    ("Failures and limits", "26", "39, 40", "findings limits"),
    ("Use and upkeep", "12f, 24, 27a", "", "gaps monitoring"),
    ("Interpretation", "25, 27c", "41", ""),
    ("Ethics and privacy", "17", "11", "governance"),
    ("Funding and interests", "18a, 18b", "44", "funding"),
    ("Protocol and registration", "18c, 18d", "34, 42", "protocol"),
    ("Sharing", "18e, 18f, 22", "43", "file availability"),
    ("Patient involvement", "19", "", "involvement"),
)
_REMEDIES = {
    "fairness": "Compare groups of patients, with fairness.",
    "scanners": "Name the site or scanner under “Acquisition”.",
    "new_patients": "Name a test set, or make the card on another cohort.",
    "performance": "Make the card on a cohort that has the outcome.",
    "file": "Save the model, and make the card from its file.",
}
_STATES = {
    "missing": "Missing",
    "partly": "Partly",
    "paper": "For the paper",
    "covered": "On the card",
}
COLUMNS: Dictionary = {
    "topic": Column("Topic", kind="text"),
    "status": Column("Status", kind="category", levels=_STATES),
    "lacking": Column("Still needed", kind="text"),
    "tripod_ai": Column("TRIPOD+AI", kind="text"),
    "claim": Column("CLAIM", kind="text"),
}


def checklist(present: Collection[str], questions: Mapping[str, str]) -> pd.DataFrame:
    """What is missing comes first. `questions` ask for the parts that only the makers can give."""
    rows, remedies = [], {**_REMEDIES, **questions}
    for topic, tripod, claim, text in _TOPICS:
        parts = text.split()
        absent = [part for part in parts if part not in present]
        status = "missing" if absent == parts else "partly" if absent else "covered"
        needed = " ".join(remedies[part] for part in absent)
        rows.append((topic, status if parts else "paper", needed, tripod, claim))
    rows.sort(key=lambda row: list(_STATES).index(row[1]))
    return pd.DataFrame(rows, columns=list(COLUMNS))

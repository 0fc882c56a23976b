"""How often an audit of sound data raises an alarm, by check.

Give the number of tables of each kind, and perhaps one check to run alone.
"""

import sys
from collections import Counter

import numpy as np

from tests.analyses.audit.studies import KINDS, alarms, examined, study


def sound(seed):
    """With a site, groups, gaps and dates, none of which bears on the outcome."""
    data, random = study(seed=seed), np.random.default_rng([seed, 1])
    data.loc[random.random(len(data)) < 0.15, "f2"] = np.nan
    return data.assign(
        sex=random.choice(["F", "M"], len(data)),
        slice_thickness=random.choice([1, 3, 5], len(data)),
        scanned=np.datetime64("2020-01-01") + random.integers(1000, size=len(data)),
    )


if __name__ == "__main__":
    tables, name = int(sys.argv[1]), (sys.argv[2:] or ["audit"])[0]
    given = {"shortcuts": {"shuffles": 19, "quick": True}, "leakage": {"demonstrate": False}}
    for kind in KINDS:
        raised = [
            alarms(examined(name, sound(n), kind, **given.get(name, {}))) for n in range(tables)
        ]
        by_check = Counter(check for own in raised for check in own)
        print(
            f"{kind}: {sum(map(bool, raised))} of {tables} raised an alarm",
            dict(by_check),
            flush=True,
        )

"""Methods of the steps that put another's result to the test."""

import re
from collections.abc import Iterator

from kitsview.analyses.wording import in_sentence, listed
from kitsview.core.columns import describe
from kitsview.report.methods.prediction import model_of
from kitsview.report.methods.settings import Settings

REPEATED = re.compile(r"Repeated: (.+?)\. (?=As (?:specified|drawn):)")


def robustness(settings: Settings) -> Iterator[str]:
    bias = settings["bias"]
    habits = f", and habits from {bias:g} mm inside to {bias:g} mm outside" * bool(bias)
    yield (
        f"Each contour was redrawn by {settings['draws']} simulated readers, with a random "
        f"displacement of its surface of SD {settings.say('random')} mm{habits}, and was measured "
        "again. A feature counted as stable if the lower 95% bound of its ICC(2,1) for absolute "
        f"agreement reached {settings.say('least_icc')}."
    )
    if name := settings["save_as"]:
        yield f"The stable features were kept as the set “{name}”, without regard to any outcome."


def propagate(settings: Settings) -> Iterator[str]:
    whose = "every contour"
    if column := settings.say("bias_by"):
        group = settings.say("bias_group")
        whose = f"the contours of {f'group {group}' if group else 'the smallest group'} of {column}"
    settings.told.add("model")
    yield f"{_repeated(settings)} was repeated with the masks changed and measured again."
    yield (
        f"In one series, {whose} moved inwards and outwards, in steps, by up to "
        f"{settings.say('bias')} mm. In {settings['draws']} further runs, each surface had its own "
        f"random error of SD {settings.say('random')} mm. A finding counted as overturned when it "
        "gained or lost significance at 5%, or changed direction."
    )


def sensitivity(settings: Settings) -> Iterator[str]:
    settings.told.add("model")
    choices = _distinct(settings, "estimates", "choice")
    varied = f": {listed(choices)}" if choices else ""
    yield f"{_repeated(settings)} was repeated with one choice changed at a time{varied}."


def audit(settings: Settings) -> Iterator[str]:
    depth = "in full" if settings["thorough"] else "in its quick form"
    yield f"The audit of {model_of(settings).rstrip(',')} ran each check that applied, {depth}."
    table = settings.printed.result.tables["findings"]
    made = dict.fromkeys(table.loc[table["severity"] != "not checked", "check"])
    if made:
        yield f"The checks were: {listed(map(in_sentence, made))}."


def model_card(settings: Settings) -> Iterator[str]:
    from kitsview.analyses.audit.model_card import Statements

    settings.told.update(Statements.model_fields)
    yield (
        f"The card of {model_of(settings)} was filled from the model, its audit and its makers’ "
        "statements, and was checked against the topics of TRIPOD+AI and CLAIM."
    )
    if partition := settings.say("partition"):
        yield f"It also gives the scores on the test set of {partition}."


def _repeated(settings: Settings) -> str:
    """A note names the analysis where the parameter left it to the default."""
    noted = (found[1] for own in settings.printed.result.notes if (found := REPEATED.match(own)))
    step = settings["of"] or next(noted, "")
    return f"The analysis {settings.say_step(step)}" if step else "The default analysis"


def _distinct(settings: Settings, table: str, field: str) -> list[str]:
    """Of the rows after the first, which is the analysis as specified."""
    result = settings.printed.result
    column = describe(result.columns, field)
    return [in_sentence(column.format(own)) for own in result.tables[table][field][1:].unique()]

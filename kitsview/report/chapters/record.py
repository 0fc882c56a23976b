"""What someone needs in order to get the same numbers: versions, checksums, seeds and commands."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from kitsview.analyses.wording import listed
from kitsview.cohort.checksums import text_checksum
from kitsview.core.columns import MISSING_TEXT, count_of
from kitsview.core.errors import InputError
from kitsview.report.document import Block, Entries, Field, Heading, Paragraph, Table
from kitsview.report.material import Material
from kitsview.study.inputs import Inputs
from kitsview.study.script import command_of
from kitsview.study.step import StudyStep

_DIGITS, _LINE_LENGTH = 12, 96
_FLAG = re.compile(r"--[a-z-]+")


def record_chapter(material: Material) -> Iterator[Block]:
    study = material.study
    steps = [own for own in study.steps if not own.private]
    inputs = {own.number: study.inputs(own) for own in steps}
    yield Heading("Reproducibility record")
    yield Heading("Software and data", 2)
    yield Entries([*_software(material), *_data(material, inputs)])
    yield from (Heading("Steps", 2), _steps(material, inputs), Heading("Commands", 2))
    yield Paragraph(
        "In the folder of the study, the first command runs every step again and reports each "
        "number that differs. Each of the others repeats one step, on the rows that it had."
    )
    replay = shlex.join(["kitsview", "replay", Path(material.study.address).name])
    yield Paragraph(replay, "# All steps", style="code")
    for step in steps:
        title = " ".join(step.title.split())
        yield Paragraph(_command(material, step), f"# {step.number}. {title}", style="code")


def _command(material: Material, step: StudyStep) -> str:
    """By the study's name alone, since its folder means nothing to a reader."""
    try:
        command = command_of(material.study, step)
    except InputError as error:
        return f"# {error.cause}"
    place, lines = Path(material.study.address), ["kitsview"]
    pieces: list[str] = []
    for word in shlex.split(command)[1:]:
        quoted = shlex.quote(place.name if word == str(place) else word)
        is_first_value = pieces and _FLAG.fullmatch(pieces[-1]) and not word.startswith("--")
        pieces.append(f"{pieces.pop()} {quoted}" if is_first_value else quoted)
    for quoted in pieces:
        if len(lines[-1]) + len(quoted) < _LINE_LENGTH:
            lines[-1] += f" {quoted}"
        else:
            lines.append(f"  {quoted}")
    return " \\\n".join(lines)


def _software(material: Material) -> Iterator[tuple[str, str]]:
    records = [own.result.provenance for own in material.printed]
    for key, name in ("kitsview", "kitsview"), ("python", "Python"):
        if versions := sorted({own[key] for own in records if key in own}):
            yield name, listed(versions)
    used = {f"{name} {own}" for one in records for name, own in one.get("libraries", {}).items()}
    if used:
        yield "Libraries", ", ".join(sorted(used, key=str.lower))


def _data(material: Material, inputs: Mapping[int, Inputs]) -> Iterator[tuple[str, str]]:
    study = material.study
    yield "Study", "Not saved as a file" if study.is_automatic else study.path.name
    release = material.data.get("release")
    yield "Data", Path(study.source).name + f", the {release} release" * bool(release)
    for kind, noun in ("columns", "column"), ("masks", "mask"), ("images", "image"):
        # The step that read the most; of those, the latest.
        sizes = {number: len(getattr(own, kind)) for number, own in inputs.items()}
        number = max(reversed(sizes), key=sizes.__getitem__, default=0)
        if number and any((checksums := getattr(inputs[number], kind)).values()):
            whose = f"{count_of(sizes[number], noun)} as step {number} read them"
            yield kind.capitalize(), f"Checksum {_joined(checksums.items())}, of {whose}"
    files = {path: own for one in inputs.values() for path, own in one.files.items()}
    yield from (("File", f"Checksum {own}, of {Path(at).name}") for at, own in files.items())


def _steps(material: Material, inputs: Mapping[int, Inputs]) -> Table:
    def checksum(step: StudyStep) -> str:
        if not (own := inputs.get(step.number)):
            return MISSING_TEXT
        parts = own.columns, own.masks, own.images, own.settings
        pairs = [pair for part in parts for pair in part.items()]
        return _joined([*pairs, ("", own.rows), *(("", one) for one in own.files.values())])

    def status(step: StudyStep) -> str:
        if why := material.omitted.get(step.number):
            return f"No: {why}"
        return "Yes; its inputs have changed" if step.number in material.changes else "Yes"

    steps = material.study.steps
    seeds = [own.params.get("seed") for own in steps]
    fields = [
        Field("Step", [str(own.number) for own in steps], numeric=True),
        Field("Analysis", [own.title for own in steps]),
        Field("Run (UTC)", [own.when[:16].replace("T", " ") for own in steps], numeric=True),
        Field("Seed", [MISSING_TEXT if own is None else str(own) for own in seeds], numeric=True),
        Field("Inputs", [checksum(own)[:_DIGITS] for own in steps]),
        Field("Result", [MISSING_TEXT if own.private else own.result[:_DIGITS] for own in steps]),
        Field("Printed", [*map(status, steps)]),
    ]
    caption = (
        "Every step of the study. Inputs and results are given by the start of a SHA-256 "
        "checksum. The study’s file holds one for each column, mask and image."
    )
    anchors = {own.step.number: own.anchor for own in material.printed}
    return Table([fields], caption, links=[anchors.get(own.number, "") for own in steps])


def _joined(checksums: Iterable[tuple[str, str]]) -> str:
    return text_checksum(own for pair in sorted(checksums) for own in pair)

"""Carrying out a download, a few files at a time, with progress and Cancel."""

import time
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from kitsview.cohort.download.folder import check_room, claimed, size_text
from kitsview.cohort.download.plan import Plan, check_release
from kitsview.cohort.download.releases import RemoteFile, image_file
from kitsview.cohort.download.verify import is_usable
from kitsview.core.context import Context, LocalContext
from kitsview.core.errors import InputError, reading

if TYPE_CHECKING:
    from kitsview.cohort.download.transfer import Transfers

_FILES_AT_ONCE = 4
_REPORT_SECONDS = 0.1
_FAILURES_SHOWN = 5


@dataclass(frozen=True)
class Report:
    folder: Path
    fetched: tuple[Path, ...] = ()
    failures: tuple[InputError, ...] = ()
    """One for each file that is still missing."""

    def describe(self) -> str:
        if not self.fetched and not self.failures:
            return f"Everything was already in {self.folder}."
        total = len(self.fetched) + len(self.failures)
        lines = [f"Downloaded and verified {len(self.fetched)} of {total} into {self.folder}."]
        lines += map(str, self.failures[:_FAILURES_SHOWN])
        if len(self.failures) > _FAILURES_SHOWN:
            lines.append(f"{len(self.failures) - _FAILURES_SHOWN} more failed.")
        if self.failures:
            lines.append("The same download again fetches only what is missing.")
        return "\n".join(lines)


def download(plan: Plan, context: Context | None = None) -> Report:
    """Fetch a plan's files. One that fails is listed in the report, and the rest go on.

    Raises InputError if the folder cannot take them or the record cannot be had.
    """
    if not plan.files:
        return Report(plan.folder)
    with claimed(plan.folder):
        with reading(plan.folder):
            check_release(plan.folder, plan.release)
            check_room(plan.folder, plan.estimated_bytes)
        return _run(plan.folder, plan.files, plan.damaged, context or LocalContext())


def fetch_image(
    case_id: str,
    folder: str | PathLike[str],
    context: Context | None = None,
    *,
    mirror: str | None = None,
) -> Path:
    """Make sure of `folder/case_id/imaging.nii.gz`, and return its path."""
    folder, context = Path(folder).expanduser().absolute(), context or LocalContext()
    file = image_file(case_id, folder, mirror)
    if not is_usable(file.path, thorough=True, progress=context.report):
        with claimed(folder):
            report = _run(folder, [file], [file.path], context)
        if report.failures:
            raise report.failures[0]
    return file.path


def _run(
    folder: Path, files: Sequence[RemoteFile], damaged: Collection[Path], context: Context
) -> Report:
    """Transfers run on an event loop in another thread, so that Cancel can cut a stalled one."""
    import anyio
    from anyio.from_thread import start_blocking_portal

    from kitsview.cohort.download.transfer import Transfers

    transfers = Transfers(files, damaged)
    fetched: list[Path] = []
    failures: list[InputError] = []

    async def work_through(queue: Iterator[RemoteFile]) -> None:
        for file in queue:
            try:
                await transfers.fetch(file)
                fetched.append(file.path)
            except InputError as error:
                failures.append(error)

    async def fetch_all() -> None:
        async with transfers.client:
            # The record comes first and alone: it says of which release the masks beside it are.
            await work_through(file for file in files if file.kind == "record")
            if failures:
                raise failures[0]
            queue = (file for file in files if file.kind != "record")
            async with anyio.create_task_group() as group:
                for _ in range(_FILES_AT_ONCE):
                    group.start_soon(work_through, queue)

    context.report(0.0, "Connecting")
    with start_blocking_portal() as portal:
        job = portal.start_task_soon(fetch_all)
        while not job.done():
            wait([job], _REPORT_SECONDS)
            context.report(*_progress(transfers, len(fetched) + len(failures)))
        job.result()
    return Report(folder, tuple(fetched), tuple(failures))


def _progress(transfers: "Transfers", finished: int) -> tuple[float, str]:
    received, size = sum(transfers.received.values()), sum(transfers.sizes.values())
    count = len(transfers.sizes)
    about = "about " if len(transfers.announced) < count else ""
    message = f"{size_text(received)} of {about}{size_text(size)}"
    if count > 1:
        message += f", {finished} of {count} files"
    if (rest := transfers.quiet_until - time.monotonic()) > 1:
        message += f"; the server asks to wait {rest:.0f} s"
    return min(received / max(size, 1), 1), message

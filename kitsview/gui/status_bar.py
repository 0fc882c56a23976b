"""The readout at the left; the running job, with Cancel, at the right."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QSizePolicy, QStatusBar

from kitsview.gui.jobs import Jobs
from kitsview.gui.widgets import button, having, holding, label, row

_REFRESH_MS = 120
"""Also how long a job must last to be shown, which keeps a slider from flickering."""
_NEWS_MS = 6000


class StatusBar(QStatusBar):
    def __init__(self, jobs: Jobs) -> None:
        super().__init__(sizeGripEnabled=False)
        self._jobs = jobs
        self.readout = label()
        self.readout.setContentsMargins(6, 0, 0, 0)
        self.readout.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._message = label(role="muted")
        self._progress = having(
            QProgressBar(), textVisible=False, maximumWidth=140, maximumHeight=10
        )
        self.cancel = button("Cancel", self._cancel)
        self.job = holding(row(self._message, self._progress, self.cancel))
        self.addWidget(self.readout, 1)
        self.addPermanentWidget(self.job)
        self.setMinimumHeight(self.sizeHint().height())
        self.job.hide()
        self._timer = QTimer(self, interval=_REFRESH_MS)
        self._timer.timeout.connect(self._refresh)
        jobs.changed.connect(self._follow_jobs)

    def tell(self, news: str) -> None:
        self.showMessage(news, _NEWS_MS)

    def _follow_jobs(self) -> None:
        if not self._jobs.visible:
            self._timer.stop()
            self.job.hide()
        elif not self._timer.isActive():
            self._timer.start()

    def _refresh(self) -> None:
        *others, job = self._jobs.visible
        more = f" (and {len(others)} more)" if others else ""
        self._message.setText(f"{job.message or job.title}{more}")
        self._progress.setRange(0, 100 if job.fraction else 0)
        self._progress.setValue(round(100 * job.fraction))
        self.job.show()

    def _cancel(self) -> None:
        if visible := self._jobs.visible:
            self._jobs.cancel(visible[-1])

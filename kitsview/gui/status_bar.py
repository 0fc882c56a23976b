"""The readout at the left; the running job, with Cancel, at the right."""

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QProgressBar, QSizePolicy, QStatusBar, QWidget

from kitsview.core.compiling import or_compiling
from kitsview.gui.jobs import Jobs
from kitsview.gui.widgets import button, having, holding, label, row, tip

_REFRESH_MS = 120
"""Also how long a job must last to be shown, which keeps a slider from flickering."""
_NEWS_MS = 5000
_WIDTH_STEP = 48


class _Readout(QWidget):
    """A label in a layout would have the whole window laid out again at every slice."""

    def __init__(self) -> None:
        super().__init__(minimumWidth=1)
        self._label, self._width = label(), 0
        self._label.setParent(self)
        self._label.setContentsMargins(6, 0, 0, 0)
        self.text = self._label.text

    def setText(self, text: str) -> None:
        self._label.setText(text)
        needed = self._label.sizeHint().width()
        if not needed <= self._width <= needed + 2 * _WIDTH_STEP:
            self._width = needed + _WIDTH_STEP
            self.updateGeometry()

    def sizeHint(self) -> QSize:
        return QSize(self._width, self._label.sizeHint().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._label.resize(event.size())


class StatusBar(QStatusBar):
    def __init__(self, jobs: Jobs) -> None:
        super().__init__(sizeGripEnabled=False)
        self._jobs = jobs
        self.readout = _Readout()
        self.news = label(role="muted")
        self.news.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.news.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.news.setContentsMargins(12, 0, 6, 0)
        self._news_timer = QTimer(self, singleShot=True)
        self._news_timer.timeout.connect(self.news.clear)
        self._message = label(role="muted")
        self._progress = having(
            QProgressBar(), textVisible=False, maximumWidth=140, maximumHeight=10
        )
        self.cancel = button("Cancel", self._cancel)
        self.job = holding(row(self._message, self._progress, self.cancel))
        self.addWidget(self.readout)
        self.addWidget(self.news, 1)
        self.addPermanentWidget(self.job)
        self.setMinimumHeight(self.sizeHint().height())
        self.job.hide()
        self._timer = QTimer(self, interval=_REFRESH_MS)
        self._timer.timeout.connect(self._refresh)
        jobs.changed.connect(self._follow_jobs)

    def tell(self, news: str) -> None:
        elide = Qt.TextElideMode.ElideRight
        self.news.setText(self.fontMetrics().elidedText(news, elide, self.news.width() - 20))
        self.news.setToolTip(tip(news))
        self._news_timer.start(_NEWS_MS + 40 * len(news))

    def _follow_jobs(self) -> None:
        if not self._jobs.visible:
            self._timer.stop()
            self.job.hide()
        elif not self._timer.isActive():
            self._timer.start()

    def _refresh(self) -> None:
        *others, job = self._jobs.visible
        more = f" (and {len(others)} more)" if others else ""
        self._message.setText(f"{or_compiling(job.message or job.title)}{more}")
        self._progress.setRange(0, 100 if job.fraction else 0)
        self._progress.setValue(round(100 * job.fraction))
        self.job.show()

    def _cancel(self) -> None:
        if visible := self._jobs.visible:
            self._jobs.cancel(visible[-1])

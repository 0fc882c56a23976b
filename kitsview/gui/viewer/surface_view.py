from PySide6.QtWidgets import QWidget

from kitsview.gui.jobs import Jobs
from kitsview.gui.viewer.scene import Display, Scene


class SurfaceView(QWidget):
    def __init__(self, scene: Scene, display: Display, jobs: Jobs) -> None:
        super().__init__()

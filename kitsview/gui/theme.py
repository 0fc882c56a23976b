"""The dark and light looks."""

from dataclasses import dataclass
from string import Template

from PySide6.QtGui import QColor, QIcon, QImage, QPalette, QPixmap
from PySide6.QtWidgets import QApplication

from kitsview.core.figure_style import themes
from kitsview.core.folders import resource

_LEAST_CONTRAST = 3
"""What WCAG asks of the lines of a graph."""


@dataclass(frozen=True)
class Theme:
    window: str
    base: str
    raised: str
    border: str
    text: str
    muted: str
    accent: str
    selection: str
    problem: str
    notice: str
    series: list[str]

    def color(self, series: int | None) -> str:
        return self.muted if series is None else self.series[series % len(self.series)]

    def legible(self, color: str) -> QColor:
        """A colour that was chosen for a CT, made darker or lighter until it shows on `base`."""
        own, base = QColor(color), _luminance(QColor(self.base))
        step = -0.02 if base > _luminance(QColor(self.text)) else 0.02
        hue, saturation, lightness = own.hslHueF(), own.hslSaturationF(), own.lightnessF()
        while 1 / _LEAST_CONTRAST < _luminance(own) / base < _LEAST_CONTRAST:
            lightness += step
            own = QColor.fromHslF(hue, saturation, lightness)
        return own


def _luminance(color: QColor) -> float:
    """WCAG's, with the 0.05 for stray light, so that a ratio of two is their contrast."""
    red, green, blue = (
        own / 12.92 if own <= 0.04045 else ((own + 0.055) / 1.055) ** 2.4
        for own in (color.redF(), color.greenF(), color.blueF())
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05


THEMES = {name: Theme(**colors) for name, colors in themes().items()}


def current_theme() -> Theme:
    application = QApplication.instance()
    return THEMES[(application and application.property("theme")) or "dark"]


def themed_icon(name: str) -> QIcon:
    drawing = resource("icons", f"{name}.svg").read_text()
    drawing = drawing.replace("currentColor", current_theme().text)
    return QIcon(
        QPixmap.fromImage(
            QImage.fromData(drawing.replace("<svg", '<svg width="60" height="60"').encode())
        )
    )


def apply_theme(name: str) -> None:
    application, theme, role = QApplication.instance(), THEMES[name], QPalette.ColorRole
    assert isinstance(application, QApplication)
    if application.property("theme") == name:
        return
    palette = QPalette(QColor(theme.raised), QColor(theme.window))
    for color, roles in {
        theme.base: [role.Base],
        theme.window: [role.AlternateBase],
        theme.selection: [role.Highlight],
        theme.accent: [role.Link, role.Accent],
        theme.muted: [role.PlaceholderText],
        theme.text: [role.Text, role.WindowText, role.ButtonText, role.HighlightedText],
    }.items():
        for each in roles:
            palette.setColor(each, QColor(color))
    faded = QColor(theme.muted)
    faded.setAlpha(150)
    for each in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, faded)
    application.setProperty("theme", name)
    application.setStyle("Fusion")
    application.setPalette(palette)
    style = Template(resource("themes", "style.qss").read_text())
    application.setStyleSheet(
        style.safe_substitute(vars(theme), icons=resource("icons").as_posix())
    )

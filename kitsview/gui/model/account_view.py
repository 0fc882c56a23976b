"""One patient's prediction, with its interval, its drivers and the what-if controls."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QPushButton, QWidget

from kitsview.analyses.modelling.account import Account, Estimate
from kitsview.core.columns import format_number
from kitsview.gui.model.curve import SurvivalCurve
from kitsview.gui.model.what_if import WhatIf
from kitsview.gui.widgets import Notice, column, having, label, tip

if TYPE_CHECKING:
    from kitsview.analyses.modelling.model import Model

_ASSOCIATION = (
    "This is association, not effect: how patients who differ in this way fared, "
    "not what changing it would do."
)
_ROUGHER = " The drawn one lies outside, since random error roughens a smooth contour."


class AccountView(QWidget):
    def __init__(self, model: "Model", account: Account, parent: QWidget | None) -> None:
        super().__init__(parent)
        self.estimate = label(role="heading", wrap=True)
        font = self.estimate.font()
        font.setPointSizeF(font.pointSizeF() * 1.3)
        self.estimate.setFont(font)
        self.estimate.setToolTip(tip(account.interval))
        self.changed = label(role="heading", wrap=True)
        self.verdict, self.novelty = label(wrap=True), label(role="muted", wrap=True)
        self.warning = Notice()
        self.caution = label(_ASSOCIATION, "muted", wrap=True)
        self.curve = SurvivalCurve(model.outcome) if model.outcome.times else None
        self.inputs = WhatIf(account, self)
        self._share = account.share
        self.contour_button = QPushButton("Try other plausible contours")
        self.contour_button.setToolTip(tip("How far the prediction moves under annotators’ error"))
        self.contour = having(label(wrap=True), visible=False)
        held_out = ", held out" if account.held_out else ""
        small_print = [account.source, account.interval, *account.notes]
        layout = column(
            label(f"{account.case} · {model.title}{held_out}", "muted", wrap=True),
            label(account.label, wrap=True),
            self.estimate,
            self.changed,
            *([self.curve] if self.curve else []),
            self.inputs,
            self.caution,
            self.contour_button,
            self.contour,
            self.verdict,
            self.warning,
            self.novelty,
            label(" ".join(small_print), "muted", wrap=True),
        )
        layout.setSpacing(3)
        self.setLayout(layout)

    def show_account(self, account: Account) -> None:
        """The lines above the controls keep their height, so that a slider stays put."""
        changed = account.changed
        self.estimate.setText(in_words(account.recorded, account.share))
        self.changed.setText(
            f"If changed: {in_words(changed, account.share)} (association)"
            if changed
            else "Change an input to ask “what if”."
        )
        self.changed.setEnabled(bool(changed))
        self.verdict.setText((changed or account.recorded).verdict)
        self.verdict.setVisible(bool(self.verdict.text()))
        self.warning.tell(account.novelty if account.unusual else "")
        self.novelty.setText(account.novelty)
        self.novelty.setVisible(not account.unusual)
        self.inputs.show_pushes(account)
        if self.curve:
            self.curve.show_curves(account.recorded.outputs, changed.outputs if changed else None)

    def show_contour(self, spread: Mapping[str, float]) -> None:
        def between(*ends: str) -> str:
            values = (spread[end] for end in ends)
            return " to ".join(f"{v:.1%}" if self._share else format_number(v) for v in values)

        crossed = f"{spread['crossed']:.1%}" if spread["crossed"] else "None"
        line = "into another risk group" if self.curve else "the threshold"
        self.contour.setText(
            f"With the recorded inputs, 95% of plausible contours give {between('lower', 'upper')} "
            f"(delta method: {between('delta_lower', 'delta_upper')})."
            + f" {crossed} of them cross {line}." * (spread["crossed"] >= 0)  # NaN with no cut
            + _ROUGHER * (not spread["lower"] <= spread["drawn"] <= spread["upper"])
        )
        self.contour.show()
        self.contour_button.hide()


def in_words(estimate: Estimate, share: bool) -> str:
    value, lower, upper = (
        value_text(own, share) for own in (estimate.value, estimate.lower, estimate.upper)
    )
    return f"{value} ({lower} to {upper})"


def value_text(value: float, share: bool) -> str:
    if not share:
        return format_number(float(f"{value:.3g}"))
    return "<1%" if value < 0.005 else ">99%" if value > 0.995 else f"{value:.0%}"

"""The two ways in which work stops on purpose."""

from typing import Any, NamedTuple

OVERRIDE_HINT = " If all is as it should be, say so (override: {check})."


class Answer(NamedTuple):
    """One way out of a refusal: a button's text, and the settings that it changes."""

    label: str
    settings: dict[str, Any]


class CestError(ValueError):
    """A refusal. Its message names the cause and the remedy, and is shown as it is.

    Where settings can mend it, the dock offers each of its ``answers`` as a button.
    ``option`` names the setting that mends it.
    """

    def __init__(self, message: str, *answers: Answer, option: str = "") -> None:
        super().__init__(message)
        self.answers = answers
        self.option = option

    def about(self, subject: str) -> "CestError":
        """The same refusal, led by the input that it concerns."""
        text = str(self) if str(self).startswith(subject) else f"{subject}: {self}"
        return CestError(text, *self.answers, option=self.option)


class Doubt(CestError):
    """A refusal that a user who knows better can override, by the name of its ``check``."""

    def __init__(self, message: str, *answers: Answer, check: str = "", anyway: str = "") -> None:
        if check:
            message += OVERRIDE_HINT.format(check=check)
            answers += (Answer(anyway or "It is right as it is", {"override": check}),)
        super().__init__(message, *answers)


class Cancelled(Exception):
    """Raised by a progress callback to stop the work that called it."""

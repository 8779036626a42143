"""What the words in the cells of a study's table mean."""

import re
from collections.abc import Collection
from typing import Any

from napari_cest.data.errors import CestError
from napari_cest.data.options import types_in
from napari_cest.pipeline.recipe import Recipe
from napari_cest.study.study import IS_REPEAT

_NOT_AVAILABLE = "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan"
_DASHES = "-", "--", "–", "—"
_NO_VALUE = *_NOT_AVAILABLE, *_DASHES, "null"
_NO = *_NO_VALUE, "no", "n", "false", "f", "none", "nein", "falsch", "non", "faux"
_YES = "yes", "y", "true", "t", "x", "ja", "wahr", "oui", "vrai"
_KEEP = "keep", "kept", "ok", "okay", "include", "included", "in", "use", "good", "fine", "pass"
_STARTS_WITH_YES = re.compile(r"(yes|exclude|excluded)\b[^?]*")
_MAY_MEAN_KEEP = re.compile(
    r"\?|^(no|none)\b|^[\W\d]*.[\W\d]*$|(not|n't|never) exclu"
    r"|\b(keep|kept|ok|okay|included?|used?|usable|good|fine|pass|passed|valid|accept|accepted)\b"
    r"|\b(maybe|perhaps|unsure|unclear|unknown|borderline|check|review|pending|tbd)\b"
)
_NONE_IS_A_CHOICE = "denoise", "model", "s0_frames"


def is_empty(text: str) -> bool:
    """Whether a setting's cell says nothing, so that the study's recipe applies."""
    return text.lower() in _NO_VALUE


def name_in(text: str, column: Collection[str] = ()) -> str:
    """The subject, group or condition in a cell, or nothing. ``column`` holds all its cells."""
    is_gap = text in _DASHES and "+" not in column  # beside a plus, a minus is a name
    # A null mouse is a genotype, and NULL is how databases write a gap.
    return "" if is_gap or text == "NULL" or text.lower() in (*_NOT_AVAILABLE, "none") else text


def setting_in(name: str, text: str) -> Any:
    """The value for a field of ``Recipe``, which then validates it."""
    text = text.strip('"')  # as Windows copies a path
    field = Recipe.model_fields[name]
    if text.lower() == "none":
        if name in _NONE_IS_A_CHOICE or "none" in types_in(field.annotation):
            return "none"
        return False if field.annotation is bool else field.default
    if name == "b1_scans":
        return [part.strip() for part in text.split("|")]
    return text.lower() if name == "model" and "." not in text else text


def reason_in(text: str, where: str) -> str:
    """Why an ``exclude`` cell leaves its scan out. Empty if it keeps it."""
    word = text.lower().rstrip("!").removesuffix(".")
    if not text or is_empty(text) or word in (*_NO, *_KEEP) or _is_number(word, 0):
        return ""
    if word in _YES or _is_number(word, 1):
        return "No reason given"
    if _MAY_MEAN_KEEP.search(word) and not _STARTS_WITH_YES.fullmatch(word):
        raise CestError(
            f'{where}: "{text}" under exclude may mean to keep the scan, or to leave it out. To '
            'keep it, empty the cell. To leave it out, write "yes: " before the reason.'
        )
    return text


def repeat_in(text: str, column: Collection[str]) -> str:
    """``Row.repeat`` for a cell. ``column`` holds all its cells, as 1 is a yes or a number."""

    def is_no(cell: str) -> bool:
        return not cell or cell.lower() in _NO or _is_number(cell, 0)

    if is_no(text):
        return ""
    is_counted = not all(is_no(cell) or _is_number(cell, 1) for cell in column)
    is_yes = text.lower() in (*_YES, "repeat") or not is_counted
    return IS_REPEAT if is_yes else text.lower()


def _is_number(text: str, digit: int) -> bool:
    return bool(re.fullmatch(rf"{digit}([.,]0*)?", text))

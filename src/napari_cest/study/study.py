"""A study: one recipe, and a row for each scan."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

from napari_cest.data.errors import CestError
from napari_cest.data.series import Note
from napari_cest.pipeline.recipe import ANSWERS, Inputs, Recipe, file_fields
from napari_cest.roi.mirror import Midline
from napari_cest.study.inputs import by_role
from napari_cest.study.options import StudyOptions

OWN_TO_SCAN = (*file_fields("scan"), *ANSWERS)
_CORRECTIONS = "drift", "b0", "wassr_method", "motion"  # inputs in which a study's scans agree
DESCRIBING_SCAN = tuple(name for name in Inputs.model_fields if name not in _CORRECTIONS)
IS_REPEAT = "yes"
_RESERVED_NAMES = re.compile(r"figures|con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    """One scan.

    Attributes
    ----------
    settings
        Its files, and any other field of ``Recipe`` in which it differs from the study.
    excluded
        Why it is left out, or empty.
    midline
        In the voxels of the upright image.
    checksums
        Of its inputs by role, when they were last accepted.
    repeat
        Its number among the scans that are to be averaged, or ``IS_REPEAT``; else empty.
    """

    subject: str
    settings: Mapping[str, Any]
    group: str = ""
    condition: str = ""
    excluded: str = ""
    midline: Midline | None = None
    checksums: Mapping[str, str] = field(default_factory=dict)
    repeat: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "checksums", by_role(self.checksums))

    @property
    def title(self) -> str:
        return f"{self.subject} ({self.condition})" if self.condition else self.subject

    def without_checksums(self, options: Collection[str]) -> Self:
        """A copy for when these options name other files."""
        sums = self.checksums.items()
        return replace(self, checksums={r: d for r, d in sums if r.rstrip("+") not in options})


@dataclass(frozen=True)
class Study:
    """A shared recipe, and a row for each scan.

    Names that differ only in letter case or spacing are one name, and get one spelling.
    """

    rows: tuple[Row, ...] = ()
    recipe: Recipe = field(default_factory=Recipe)
    options: StudyOptions = field(default_factory=StudyOptions)
    notes: tuple[Note, ...] = ()

    def __post_init__(self) -> None:
        spellings: dict[tuple[str, str], str] = {}

        def spelled(row: Row, kind: str) -> Any:
            text = " ".join(re.sub(r"[\x00-\x1f\u200b\ufeff]", " ", getattr(row, kind)).split())
            key = unicodedata.normalize("NFKC", text).casefold()
            return spellings.setdefault((kind, key), text)

        kinds = "subject", "group", "condition"
        rows = [replace(row, **{kind: spelled(row, kind) for kind in kinds}) for row in self.rows]
        groups: dict[str, str] = {}
        for row in rows:
            if not row.subject:
                raise CestError("A scan has no subject. Name the subject of every scan.")
            if row.group and groups.setdefault(row.subject, row.group) != row.group:
                raise CestError(
                    f"{row.subject} is in the groups {groups[row.subject]} and {row.group}. A "
                    "subject has one group; what differs between its scans is a condition."
                )
        rows = [replace(row, group=groups.get(row.subject, "")) for row in rows]
        object.__setattr__(self, "rows", tuple(rows))

    def recipe_of(self, row: Row) -> Recipe:
        return self.recipe.replace(**row.settings)

    @cached_property
    def denoisers(self) -> list[str]:
        """Those of the scans that are not left out."""
        rows = (row for row in self.rows if not row.excluded)
        return sorted({row.settings.get("denoise", self.recipe.denoise) for row in rows})

    @property
    def denoiser(self) -> str:
        """What the tests call the scans' own results: like ``nlm``, or ``nlm+none`` if mixed."""
        return "+".join(self.denoisers)

    def unexplained_repeats(self) -> list[list[int]]:
        """Sets of rows that share subject and condition, and are not said to be repeats."""
        alike: dict[tuple[str, str], list[int]] = defaultdict(list)
        for index, row in enumerate(self.rows):
            if not row.excluded:
                alike[row.subject, row.condition].append(index)

        def are_repeats(indices: list[int]) -> bool:
            marks = [self.rows[index].repeat for index in indices]
            numbers = [mark for mark in marks if mark != IS_REPEAT]
            # The first needs no mark. A number that comes twice hides another factor.
            return all(marks[1:]) and len(set(numbers)) == len(numbers)

        return [indices for indices in alike.values() if not are_repeats(indices)]

    @cached_property
    def folders(self) -> tuple[str, ...]:
        """A folder name for each row that is safe on any system, whatever the subject's name."""
        names: dict[str, str] = {}
        for row in self.rows:
            wanted = f"{row.subject}_{row.condition}" if row.condition else row.subject
            safe = re.sub(r"[^\w-]+", "-", wanted).strip("-")[:48]
            if safe != wanted or _RESERVED_NAMES.fullmatch(safe):
                safe = f"{safe}-{hashlib.sha256(wanted.encode()).hexdigest()[:6]}".lstrip("-")
            name, repeat = safe, 1
            while name.casefold() in names:
                name = f"{safe}_{(repeat := repeat + 1)}"
            names[name.casefold()] = name
        return tuple(names.values())

    def with_row(self, index: int, **changes: Any) -> Self:
        """A copy with one row changed. A change of group moves all the subject's scans."""
        rows, subject = list(self.rows), self.rows[index].subject
        if "group" in changes:
            rows = [replace(r, group=changes["group"]) if r.subject == subject else r for r in rows]
        if changes.keys() & {"subject", "condition"}:  # it now stands beside other scans
            changes.setdefault("repeat", "")
        rows[index] = replace(rows[index], **changes)
        return replace(self, rows=tuple(rows))

    def with_settings(self, index: int, changes: Mapping[str, Any], *, alone: bool = False) -> Self:
        """Settings that were changed on one scan. All scans get those that are not its own."""
        settings = self.rows[index].settings
        own = {n: v for n, v in changes.items() if alone or n in OWN_TO_SCAN or n in settings}
        recipe = self.recipe.replace(**{n: v for n, v in changes.items() if n not in own})
        kept = self.rows[index].without_checksums(changes).checksums
        changed = self.with_row(index, settings={**settings, **own}, checksums=kept)
        return changed.with_recipe(recipe)

    def with_recipe(self, recipe: Recipe) -> Self:
        """Another shared recipe. A file that it names anew is no changed input."""
        before, after = ({**dict(r), **r.own_options} for r in (self.recipe, recipe))
        changed = {name for name in before if before[name] != after.get(name)}
        rows = (row.without_checksums(changed - row.settings.keys()) for row in self.rows)
        return replace(self, rows=tuple(rows), recipe=recipe)

    def with_answer(self, settings: Mapping[str, Any]) -> Self:
        """The study after an ``Answer`` to one of its own refusals. Settings go to every scan."""
        shared = {name: value for name, value in settings.items() if name in Recipe.model_fields}
        options = {n: v for n, v in settings.items() if n in StudyOptions.model_fields}
        rows = [
            replace(row, settings={n: v for n, v in row.settings.items() if n not in shared})
            for row in self.rows
        ]
        if "repeat" in settings:
            for index in chain.from_iterable(self.unexplained_repeats()):
                rows[index] = replace(rows[index], repeat=settings["repeat"])
        study = replace(self, rows=tuple(rows), options=self.options.replace(**options))
        return study.with_recipe(self.recipe.replace(**shared))

    def with_scan(self, subject: str, recipe: Recipe) -> Self:
        """A further scan. The first gives the study its recipe; later ones follow that."""
        shared = self.recipe if self.rows else shared_part(recipe)
        own = {name: getattr(recipe, name) for name in DESCRIBING_SCAN}
        own = {name: value for name, value in own.items() if value != getattr(shared, name)}
        return replace(self, rows=(*self.rows, Row(subject, own)), recipe=shared)

    def unused_subject(self) -> str:
        """S01, S02, ...: folders are often named after patients, so no name is taken from them."""
        taken = {row.subject.upper() for row in self.rows}
        return next(name for n in range(1, len(taken) + 2) if (name := f"S{n:02}") not in taken)


def shared_part(recipe: Recipe) -> Recipe:
    """The recipe without what belongs to the one scan for which it was made."""
    return recipe.replace(**{name: Recipe.model_fields[name].default for name in OWN_TO_SCAN})

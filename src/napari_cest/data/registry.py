"""A table of interchangeable methods, to which other packages add by entry points."""

import re
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from threading import RLock
from traceback import extract_tb
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from napari_cest.data.errors import Cancelled, CestError
from napari_cest.data.options import Options, file_options
from napari_cest.data.progress import Progress

_NAME = re.compile(r"[a-z][a-z0-9_-]*")


@dataclass(frozen=True)
class Entry:
    """What denoisers and quantification methods have in common.

    Attributes
    ----------
    name
        For commands and recipes: lower-case letters, digits and hyphens.
    label
        For people.
    function
        It is called with the data, its options and a progress callback.
    options
        Their declaration, from which the form and the validation derive.
    citation
        Of the paper that describes it.
    """

    name: str
    label: str
    function: Callable[[Any, Any, Progress], Any]
    options: type[Options]
    citation: str

    def call(self, data: Any, options: Options, progress: Progress, returns: type) -> Any:
        """Run it. A fault of a plug-in becomes a refusal that names the plug-in."""
        function = getattr(self.function, "func", self.function)  # inside a partial
        if function.__module__.startswith("napari_cest."):
            return self.function(data, options, progress)
        try:
            result = self.function(data, options, progress)
        except (CestError, Cancelled, MemoryError):
            raise
        except Exception as error:
            where = extract_tb(error.__traceback__)[1:2]
            line = "".join(f" in line {frame.lineno}" for frame in where)
            raise self.fault(f"raised {type(error).__name__}{line}: “{error}”") from error
        if not isinstance(result, returns):
            raise self.fault(f"returned {type(result).__name__}, not {returns.__name__}")
        try:
            return _validator(returns).validate_python([result])[0]
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"][1:]))
            raise self.fault(f"returned a wrong {place} ({problem['msg']})") from None

    def public(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Options for figures and tables, in which a file is just called "own"."""
        files = file_options(self.options)
        return {name: "own" if name in files and value else value for name, value in given.items()}

    def fault(self, what: str) -> CestError:
        """The refusal of a result that breaks the contract."""
        return CestError(f"{self.name} {what}. Choose another method, and tell its author.")


@cache
def _validator(result: Any) -> TypeAdapter:
    """Checks nested dataclasses against their annotations. Only in a list do they take a config."""
    config = ConfigDict(arbitrary_types_allowed=True, revalidate_instances="always")
    return TypeAdapter(list[result], config=config)


Kind = TypeVar("Kind", bound=Entry)


class Registry(MutableMapping[str, Kind]):
    """Entries by name. Plug-ins load when the list, or an unknown name, is first asked for.

    A plug-in that cannot be loaded harms nothing else: ``broken`` holds the reason.
    """

    def __init__(self, kind: type[Kind], group: str, *entries: Kind) -> None:
        self._kind, self._group = kind, group
        self._entries = {entry.name: entry for entry in entries}
        self._broken: dict[str, str] = {}
        self._has_plugins = False
        self._loading = RLock()

    def find(self, name: str) -> Kind:
        """The entry, or a refusal that lists the choices."""
        if name in self:
            return self[name]
        noun = self._kind.__name__.lower()
        cause = self.broken.get(name, f"There is no {noun} {name!r}.")
        raise CestError(f"{cause} Install its plug-in, or choose from: {', '.join(self)}.")

    def parse(self, name: str, values: dict[str, Any]) -> Options:
        """An entry's validated options."""
        return self.find(name).options.parse(values, source=f"{self._kind.__name__} {name}")

    @property
    def broken(self) -> dict[str, str]:
        self._load_plugins()
        return self._broken

    def __getitem__(self, name: str) -> Kind:
        if name not in self._entries:
            self._load_plugins()
        return self._entries[name]

    def __setitem__(self, name: str, entry: Kind) -> None:
        if not isinstance(entry, self._kind):
            raise CestError(f"{name} is not a {self._kind.__name__}; wrap its function in one")
        if entry.name != name or not _NAME.fullmatch(name):
            raise CestError(f"Register {entry.name!r} under its own name, in a-z, 0-9 and hyphens")
        if not (isinstance(entry.options, type) and issubclass(entry.options, Options)):
            raise CestError(f"The options of {name} are no class; derive one from Options")
        if required := [
            n for n, field in entry.options.model_fields.items() if field.is_required()
        ]:
            raise CestError(
                f"{name} has no default for {', '.join(required)}; give each option one"
            )
        self._entries[name] = entry

    def __delitem__(self, name: str) -> None:
        del self._entries[name]

    def __iter__(self) -> Iterator[str]:
        self._load_plugins()
        return iter(self._entries)

    def __len__(self) -> int:
        self._load_plugins()
        return len(self._entries)

    def _load_plugins(self) -> None:
        with self._loading:
            if not self._has_plugins:
                self._has_plugins = True
                for point in sorted(entry_points(group=self._group), key=lambda p: p.name):
                    self._load(point)

    def _load(self, point: EntryPoint) -> None:
        try:
            entry = point.load()
            name = getattr(entry, "name", point.name)
            if self._entries.get(name, entry) is not entry:
                raise CestError(f"the name {name} is taken")
            self[name] = entry
        except Exception as error:  # another package's code can fail in any way
            self._broken[point.name] = (
                f"The plug-in {point.name} ({point.value}) did not load: “{error}”. "
                "Mend or uninstall its package."
            )

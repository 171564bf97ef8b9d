"""Commands that run the output's recipe again, with paths relative to the folder that it ran in."""

import json
import os
import posixpath
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, Self

from dpk_assets.explain.output import Output
from dpk_assets.explain.report.limits.finding import Limit
from dpk_assets.explain.report.provenance import inward
from dpk_assets.recipe.call import CALL_FILE, Call, steps_digest
from dpk_assets.terminal import printable

SAVED_RECIPE = "recipe.yaml"
_NUMBER = "\ue000"
"""Holds the place of a limit while its setting is quoted."""


@dataclass(frozen=True)
class Commands:
    output: Output
    call: Call | None
    """Without one, the commands take the recipe that the report shows."""

    @classmethod
    def of(cls, output: Output) -> Self:
        call = output.store.load(CALL_FILE, Call)
        is_current = call and call.steps == steps_digest(output.record.steps) and os.path.isdir(call.folder)
        return cls(output, call if is_current else None)

    def again(self) -> str:
        """Builds a second output, and writes nowhere else."""
        steps = self.output.steps.values()
        own = {f"{step.name}.{name}": value for step in steps for name, value in inward(step).items()}
        is_needed = self.call and self.call.names_output
        return self._command(f"{self._place}-again", self._settings | (own if is_needed else {}))

    def applying(self, step: str, limit: Limit) -> tuple[str, str]:
        """What stands before and after the limit's new value."""
        key = f"{step}.{limit.option}"
        place = self._place if not self.call or self.call.names_output else None
        start = self._command(place, {name: value for name, value in self._settings.items() if name != key})
        setting = printable(f"{key}={limit.before}{_NUMBER}{limit.after}")
        before, _, after = (shlex.quote(setting) if limit.before else setting).partition(_NUMBER)
        return f"{start} --set {before}", after

    @property
    def way_here(self) -> str | None:
        """From that folder to the output. The page finds the folder by it, and so need not name it."""
        place = self.output.folder.url
        return posixpath.relpath(place, self._folder) if self._is_near(place) else None

    @property
    def _folder(self) -> str:
        return self.call.folder if self.call else posixpath.dirname(self.output.folder.url)

    @property
    def _place(self) -> str:
        return self.output.folder.url.removesuffix(".trial" if self.call and self.call.trial else "")

    @property
    def _settings(self) -> dict[str, Any]:
        return self.call.settings if self.call else {}

    def _command(self, output: str | None, settings: Mapping[str, Any]) -> str:
        words = ["dpk", "run", self._near(self.call.recipe) if self.call else SAVED_RECIPE, *self._inputs()]
        words += ["-o", self._near(output)] if output else []
        words += ["--runtime", self.call.runtime] if self.call and self.call.runtime else []
        words += ["--limit", str(self.call.trial)] if self.call and self.call.trial else []
        for key, value in settings.items():
            words += "--set", f"{key}={printable(json.dumps(value, ensure_ascii=False))}"
        change = f"cd {_quoted(self.call.folder)} && " if self.call and not self.way_here else ""
        return change + " ".join(map(_quoted, words))

    def _inputs(self) -> Iterator[str]:
        for name, folder in self.output.record.inputs.items():
            location = self.output.catalog.origin(name).location or folder
            place = self._near(location) if "://" in folder or os.path.isdir(folder) else "INPUT"
            yield from ("-i", f"{name}={place}" if name else place)

    def _is_near(self, location: str) -> bool:
        return location.startswith("/") and PurePosixPath(location).is_relative_to(self._folder)

    def _near(self, location: str) -> str:
        if not self._is_near(location):
            return location
        near = posixpath.relpath(location, self._folder)
        return f"./{near}" if near[0] in "-~" or "=" in near else near


def _quoted(word: str) -> str:
    """On one line, whatever it holds."""
    if word.isprintable():
        return shlex.quote(word)
    spelt = (
        chr(byte) if chr(byte) not in "\\'" and 32 <= byte < 127 else f"\\x{byte:02x}"
        for byte in os.fsencode(word)
    )
    return f"$'{''.join(spelt)}'"

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from hashlib import sha256
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

from transforms.base import Context, LocalPath, Verdict, one_or_many
from transforms.by_input import InputAnnotator
from transforms.code import _license_column, _spdx
from transforms.code._comments import LEGAL_WORDS
from transforms.code._folder_licenses import FolderLicenses
from transforms.code._license_evidence import SPEAKS_FOR_A_FOLDER, Evidence, Strength, evidence_in, notice_in
from transforms.code._repository_list import RepositoryList
from transforms.columns import SOURCE, Values, value_counts
from transforms.corpus import DOC
from transforms.errors import UsageError, did_you_mean
from transforms.frames import pl
from transforms.side import SideInput
from transforms.side_files import SideFiles

COLUMNS = ["license", "license_class", "license_evidence", "license_copyright"]
STATUS = "license_status"
HEAD_CHARACTERS, HEAD_LINES = 4096, 60
OWN_CODE_HINT = "If a repository is your own, keep its files with --set 'license_select.own_code=[NAME]'."
_FOR_A_COLUMN = {"deny_licenses", "license_column_name"}
_FOR_FINDING = {
    *("own_code", "opt_out", "opt_out_file", "path_column"),
    *("allow_unknown_license", "allowed_licenses", "denied_licenses"),
}


class LicenseSelect(InputAnnotator):
    """Keeps the files of a repository that have a permissive licence, or none.

    A file's licence is that of the nearest licensed folder above it, and that of its own notice. It adds
    `license` (an SPDX expression), `license_class` (`permissive`, `restricted`, `unknown`, `none` or `own`),
    `license_evidence` (the paths that say so) and `license_copyright` (the licence file's copyright lines).
    The ledger's reasons are `restricted_license`, `unknown_license`, `no_license` and `opted_out`.

    Data that has a licence column already is judged by `licenses_file` instead, as in Data Prep Kit. The step
    then removes nothing, and adds only `license_status`, for `filter` to decide on.
    """

    own_code: bool | list[str] = False
    """`true`, or the repositories and owners whose files are your own. They stay whatever they say."""
    opt_out: list[str] = []
    """Repositories and owners to leave out, such as `acme/parser`, `acme` or `acme/test-*`."""
    opt_out_file: LocalPath | None = None
    """A file with one more of them on each line."""
    allow_unknown_license: bool = False
    """Whether to keep files under a licence that is not recognised."""
    allowed_licenses: list[str] = []
    """SPDX ids to count as permissive, such as `MPL-2.0`."""
    denied_licenses: list[str] = []
    """SPDX ids to count as restricted."""
    path_column: str = "repo_path"
    """The column with each file's path in its repository."""
    licenses_file: SideInput = []
    """A JSON list of the approved licences, spelt as in the licence column. Case does not matter."""
    deny_licenses: bool = False
    """Whether `licenses_file` lists the licences to deny instead."""
    license_column_name: str = "license"
    """For `licenses_file`: the column with each row's licence, or a list of them, which must all pass."""
    allow_no_license: bool = Field(default_factory=lambda given: not given.get("licenses_file"))
    """Whether to keep files for which no licence is stated, as The Stack v2 does. With `licenses_file`
    it is false unless you set it."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        for name in sorted(self.model_fields_set & (_FOR_FINDING if self.licenses_file else _FOR_A_COLUMN)):
            raise ValueError(
                f"`{name}` {'does not go with' if self.licenses_file else 'needs'} `licenses_file`"
            )
        return self

    _listed = one_or_many("own_code", "opt_out", "allowed_licenses", "denied_licenses")

    @field_validator("allowed_licenses", "denied_licenses")
    @classmethod
    def _are_ids(cls, names: list[str]) -> list[str]:
        for name in names:
            if not (found := _spdx.normalized(name)) or " " in found:
                ids = {entry.id for entry in _spdx.known().values() if not entry.id.startswith("LicenseRef")}
                hint = did_you_mean(name, sorted(ids), "ids")
                raise ValueError(f"'{name}' is no SPDX id. {hint if hint.startswith('Did') else ''}".strip())
        return [str(_spdx.normalized(name)) for name in names]

    @cached_property
    def opted_out(self) -> RepositoryList:
        return RepositoryList.read(self.opt_out, self.opt_out_file)

    @cached_property
    def own(self) -> RepositoryList:
        return RepositoryList(["*"] * self.own_code if isinstance(self.own_code, bool) else self.own_code)

    def state(self) -> Mapping[str, str]:
        if not self.opt_out_file:
            return {}
        entries = RepositoryList.read([], self.opt_out_file).entries
        return {"opt_out_file": sha256("\n".join(sorted(entries)).encode()).hexdigest()}

    def needs(self) -> list[str]:
        if self.licenses_file:
            return [self.license_column_name]
        return [self.text_column, self.path_column, "repo_name"]

    def check_columns(self, schema: pa.Schema) -> None:
        if self.licenses_file:
            super().check_columns(schema)
            _license_column.check_type(schema.field(self.license_column_name))
        elif "license" in schema.names and self.path_column not in schema.names:
            raise UsageError(
                f"there is no column '{self.path_column}'. "
                "To judge by the column 'license', set `licenses_file`."
            )
        else:
            super().check_columns(schema)

    def prepare(self, files: SideFiles) -> Mapping[str, Values]:
        return {"licenses": _license_column.read_names(files["licenses_file"])}

    def adds(self) -> Mapping[str, pa.DataType]:
        return {STATUS: pa.bool_()} if self.licenses_file else dict.fromkeys(COLUMNS, pa.string())

    def decides(self) -> Mapping[str, pa.DataType]:
        return {} if self.licenses_file else {**self.adds(), "note": pa.string()}

    def keys(self, batch: pa.Table, docs: NDArray[np.int64], context: Context) -> pl.DataFrame:
        if self.licenses_file:  # Each row is judged by itself, in `apply`.
            return pl.DataFrame(schema={SOURCE: pl.String, DOC: pl.Int64})
        return super().keys(batch, docs, context)

    def observes(self) -> Mapping[str, pa.DataType]:
        strings = dict.fromkeys(["notice", "folder", "expression", "copyright"], pa.string())
        return strings | {"strength": pa.int8()}

    def observe(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        texts, paths = pl.Series(batch[self.text_column]), pl.Series(batch[self.path_column])
        found: dict[str, list[Any]] = {name: [None] * len(batch) for name in self.observes()}
        for row in (paths.str.contains(SPEAKS_FOR_A_FOLDER) & texts.is_not_null()).arg_true():
            if evidence := evidence_in(paths[row], texts[row]):
                for name, value in evidence._asdict().items():
                    found[name][row] = value
        heads = texts.str.head(HEAD_CHARACTERS)
        for row in heads.str.contains(f"(?i){LEGAL_WORDS}").arg_true():
            if found["strength"][row] != Strength.LICENSE_FILE:
                head = "\n".join(heads[row].split("\n", HEAD_LINES)[:HEAD_LINES])
                found["notice"][row] = notice_in(head, paths[row] or "")
        return found

    def conclude(self, rows: pa.Table) -> Verdict:
        paths = [path or "" for path in rows[self.path_column].to_pylist()]
        folders = FolderLicenses(
            paths, zip(*(rows[name].to_pylist() for name in Evidence._fields), strict=True)
        )
        allowed, denied = frozenset(self.allowed_licenses), frozenset(self.denied_licenses)
        reason_of_class = {
            _spdx.RESTRICTED: "restricted_license",
            _spdx.UNKNOWN: None if self.allow_unknown_license else "unknown_license",
            "none": None if self.allow_no_license else "no_license",
        }
        repository = rows["repo_name"][0].as_py() or ""
        is_own, has_opted_out = repository in self.own, self.opted_out.may_hold(repository)

        results, reasons, details, lost = [], [], [], Counter[str]()
        for path, notice in zip(paths, rows["notice"].to_pylist(), strict=True):
            folder = folders.of(posixpath.dirname(path))
            if notice == _spdx.UNKNOWN_ID and folder.expression:
                notice = None  # The folder's text tells more than a name that we do not know.
            expression = (
                _spdx.all_of(filter(None, [folder.expression, notice])) if notice else folder.expression
            )
            kind = "own" if is_own else _spdx.class_of(expression, allowed, denied) if expression else "none"
            evidence = ", ".join([*folder.paths, *([path] if notice else [])]) or None
            results.append((expression, kind, evidence, folder.copyright))
            reasons.append("opted_out" if has_opted_out else reason_of_class.get(kind))
            details.append(expression and f"{expression}, according to {evidence}")
            lost[expression or "no licence"] += reasons[-1] is not None

        note = None
        if has_opted_out:
            note = f"{repository} has opted out."
        elif lost.total():
            commonest = lost.most_common(1)[0][0].replace("LicenseRef-scancode-", "")
            note = f"{repository} loses {lost.total():,} of {len(rows):,} files, most for {commonest}."
        return Verdict(
            remove=[reason is not None for reason in reasons],
            reason=reasons,
            detail=None if has_opted_out else details,
            columns=dict(zip(COLUMNS, map(list, zip(*results, strict=True)), strict=True))
            | {"note": [note, *[None] * (len(rows) - 1)]},
        )

    def apply(self, batch: pa.Table, decisions: pa.Table, context: Context) -> Verdict:
        if self.licenses_file:
            approved = _license_column.approved(
                batch[self.license_column_name],
                set(self.prepared["licenses"].to_pylist()),
                deny=self.deny_licenses,
                allow_none=self.allow_no_license,
            )
            context.count("approved", sum(approved))
            return Verdict(columns={STATUS: approved})
        for kind, files in value_counts(decisions["license_class"]).items():
            context.count(kind, files)
        notes = decisions["note"].drop_null().to_pylist()
        if any(not note.endswith("opted out.") for note in notes):
            context.note(OWN_CODE_HINT)
        for note in notes:
            context.note(note)
        return super().apply(batch, decisions, context)

import posixpath
from collections.abc import Mapping
from importlib.metadata import version
from itertools import chain

import pyarrow as pa
from pydantic import Field

from transforms.base import Annotator, Context
from transforms.columns import Values
from transforms.errors import UsageError
from transforms.screening import _domains
from transforms.screening._url_lists import among, check_url_column, entries_of, sorted_hashes
from transforms.screening._urls import Url, listed_domain
from transforms.side import SideInput
from transforms.side_files import SideFiles

# What lies beside `domains` in each folder of the UT1 lists.
_NO_DOMAINS = ("urls", "usage", "expressions", "very_restrictive_expression")


class Blocklist(Annotator):
    """Marks the pages of listed domains, for `filter` to decide on. `url_filter` removes them itself.

    The column holds the page's host if that or a domain above it is listed, and else an empty string.
    """

    blocked_domain_list_path: SideInput = Field(min_length=1)
    """Lists of domains, or folders of them, as for `url_filter`. UT1's `urls` and `usage` are left out."""
    source_url_column_name: str = "title"
    """The column that holds the URL."""
    annotation_column_name: str = "blocklisted"
    """The column to add."""

    def needs(self) -> list[str]:
        return [self.source_url_column_name]

    def adds(self) -> Mapping[str, pa.DataType]:
        return {self.annotation_column_name: pa.string()}

    def check_columns(self, schema: pa.Schema) -> None:
        super().check_columns(schema)
        check_url_column(schema, self.source_url_column_name, "source_url_column_name")

    def state(self) -> Mapping[str, str]:
        return {_domains.DISTRIBUTION: version(_domains.DISTRIBUTION)}

    def prepare(self, files: SideFiles) -> Mapping[str, Values]:
        option, notes = "blocked_domain_list_path", list[str]()
        lists = [file for file in files[option] if posixpath.basename(file.name) not in _NO_DOMAINS]
        if not lists:
            raise UsageError(f"`{option}` holds no list of domains. `url_filter` takes lists of `urls`.")
        domains = sorted_hashes(chain(*(entries_of(file, option, listed_domain, notes) for file in lists)))
        return {"domains": domains, "notes": notes}

    def annotate(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        for note in self.prepared["notes"].to_pylist():
            context.note(note)
        urls = [Url.of(url or "") for url in batch[self.source_url_column_name].to_pylist()]
        hosts = [url.host if among(self.prepared["domains"], [*url.domains()]) else "" for url in urls]
        context.count("block_listed_docs_count", sum(map(bool, hosts)))
        return {self.annotation_column_name: hosts}

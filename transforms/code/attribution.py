import json
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from transforms.base import Context
from transforms.code import _spdx
from transforms.columns import SOURCE
from transforms.export import Asset, CorpusExport, Files

_NEEDED = ["license", "license_class", "license_evidence", "license_copyright"]
_OPENING = "The files of this dataset come from these repositories. attribution.jsonl lists them all.\n"


class Attribution(CorpusExport):
    """Writes the credit that licences ask for, to publish with the dataset.

    `NOTICE.txt` has each repository's licences, copyright lines and cut headers, then the licences' texts.
    `attribution.jsonl` has a line for each file. It needs the columns of `license_select`.
    """

    def needs(self) -> list[str]:
        return _NEEDED

    def write(self, asset: Asset, files: Files, context: Context) -> None:
        columns = [
            name
            for name in ("repo_name", "repo_path", *_NEEDED, "license_header")
            if name in asset.schema.names
        ]
        ids: set[str] = set()
        with (
            files.create("NOTICE.txt").open("w", encoding="utf-8", newline="") as notice,
            files.create("attribution.jsonl").open("w", encoding="utf-8", newline="") as lines,
        ):

            def listed() -> Iterator[dict[str, Any]]:
                for batch in asset.batches(columns):
                    # Below a union, the documents of other branches have no class.
                    for row in batch.filter(batch["license_class"].is_valid()).to_pylist():
                        lines.write(json.dumps(row, ensure_ascii=False) + "\n")
                        yield row

            notice.write(_OPENING)
            for repository, rows in groupby(listed(), lambda row: row.get("repo_name") or row[SOURCE]):
                licenses, credits = Counter[str](), dict[str, None]()
                for row in rows:
                    licenses[row["license"] or "no licence stated"] += 1
                    ids.update(_spdx.ids_in(row["license"] or ""))
                    credits |= dict.fromkeys(
                        filter(None, [row["license_copyright"], row.get("license_header")])
                    )
                summary = "".join(f"{count:,} file(s): {name}\n" for name, count in licenses.most_common())
                notice.write(_section(repository, "\n\n".join([summary.rstrip(), *credits])))
                context.count("repositories")
            texts = _spdx.texts()
            notice.writelines(
                _section(f"Licence: {name}", texts[name]) for name in sorted(ids & texts.keys())
            )


def _section(title: str, body: str) -> str:
    return f"\n{'=' * 80}\n{title}\n{'=' * 80}\n\n{body}\n"

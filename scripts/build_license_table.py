"""Rebuilds the licence table of `license_select` from ScanCode's data. Needs pip.

python scripts/build_license_table.py [WHEEL]
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

PACKAGE = "scancode-toolkit-mini==32.5.0"
TABLE = Path(__file__).parent.parent / "transforms" / "code" / "_licenses.parquet"
CREDIT = f"""Made by scripts/build_license_table.py from the data of {PACKAGE}: a selection of its fields.
Copyright (c) nexB Inc. and others. ScanCode is a trademark of nexB Inc.
ScanCode's data is licensed under CC-BY-4.0: https://creativecommons.org/licenses/by/4.0/legalcode
Source: https://github.com/aboutcode-org/scancode-toolkit
"""


def licenses(wheel: Path) -> list[dict]:
    """Every licence's ids and category. Those that SPDX lists or that are source-available have a text."""
    rows = []
    with zipfile.ZipFile(wheel) as archive:
        for name in sorted(archive.namelist()):
            if not name.startswith("licensedcode/data/licenses/"):
                continue
            _, front, text = ("\n" + archive.read(name).decode() + "\n").split("\n---\n", 2)
            about = yaml.load(front, yaml.CBaseLoader)
            if about.get("is_deprecated") == "yes" or not (spdx := about.get("spdx_license_key")):
                continue
            is_reference = not spdx.startswith("LicenseRef") or about["category"] == "Source-available"
            rows.append(
                {
                    "id": spdx,
                    "other_ids": about.get("other_spdx_license_keys", []),
                    "category": about["category"],
                    "is_exception": about.get("is_exception") == "yes",
                    "text": text.strip("\n") if is_reference else None,
                }
            )
    return rows


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        if len(sys.argv) < 2:
            subprocess.run(
                [sys.executable, "-m", "pip", "download", "--no-deps", "-d", folder, PACKAGE], check=True
            )
        rows = licenses(Path(sys.argv[1]) if sys.argv[1:] else next(Path(folder).glob("*.whl")))
    table = pa.Table.from_pylist(rows, metadata={"credit": CREDIT})
    pq.write_table(
        table, TABLE, compression="zstd", compression_level=19, use_dictionary=False, data_page_size=16 << 20
    )
    TABLE.with_suffix(".NOTICE").write_text(CREDIT)


if __name__ == "__main__":
    main()

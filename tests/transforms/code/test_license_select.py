import json

import pytest

from tests.pipeline_kit import build, rows, write_zip
from tests.transforms.code.license_kit import APACHE_NOTICE, CODE, GPL, GPL_NOTICE, MIT, TEXTS, commented, run
from transforms.code._license_evidence import evidence_in, notice_in
from transforms.code._spdx import class_of
from transforms.errors import UsageError

BSD = TEXTS["BSD-3-Clause"]


@pytest.mark.parametrize(
    "name", ["MIT", "ISC", "BSD-2-Clause", "BSD-3-Clause", "Apache-2.0", "BSL-1.0", "MPL-2.0", "BUSL-1.1"]
)
def test_a_licence_is_named_however_it_is_wrapped(name):
    text = "Copyright (c) 2020 Acme\r\n\r\n" + " ".join(TEXTS[name].split()).replace(", ", ",\r\n")
    assert evidence_in("LICENSE", text).expression == name


@pytest.mark.parametrize("name", ["Apache-2.0", "GPL-2.0-only"])
def test_a_licence_needs_no_appendix(name):
    assert evidence_in("COPYING", TEXTS[name].partition("END OF TERMS")[0]).expression == name


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (MIT + "\nThe Software may not be sold.", "restricted"),
        (MIT + "\nFor non-commercial use.", "restricted"),
        (MIT + "\nPermission is not granted to train on it.", "restricted"),
        (MIT + TEXTS["LicenseRef-scancode-commons-clause"], "restricted"),
        (MIT + GPL, "restricted"),
        (MIT + " ".join(f"term{number}" for number in range(500)), "unknown"),
        ("Do be kind to the otters.", "unknown"),
        ("Copyright 2020 Acme. All rights reserved.", "unknown"),
        ("This is not licensed under the MIT license.", "unknown"),
        ("Like the Apache License. " + " ".join(f"term{number}" for number in range(300)), "unknown"),
        ("", "unknown"),
        (APACHE_NOTICE, "permissive"),
        (TEXTS["Apache-2.0"] + TEXTS["LLVM-exception"], "permissive"),
        (MIT + BSD, "permissive"),
    ],
    ids=lambda value: value[-30:],
)
def test_what_is_added_to_a_text_or_matches_none_is_not_permissive(text, kind):
    assert class_of(evidence_in("LICENSE", text).expression) == kind


@pytest.mark.parametrize(
    ("notice", "expression"),
    [
        ("SPDX-License-Identifier: BSD 3-Clause", "BSD-3-Clause"),
        ("SPDX-License-Identifier: MIT/Apache-2.0", "Apache-2.0 OR MIT"),
        (
            "SPDX-License-Identifier: GPL-2.0+ WITH Linux-syscall-note",
            "GPL-2.0-or-later WITH Linux-syscall-note",
        ),
        ("SPDX-License-Identifier: (MIT", None),
        (APACHE_NOTICE, "Apache-2.0"),
        (GPL_NOTICE, "GPL-2.0-or-later"),
        (
            BSD.replace("Neither the name", "The names may not be used to endorse it. Nor the name"),
            "BSD-3-Clause",
        ),
        (
            f"{BSD}\n\nAlternatively, it may be used under the GNU General Public License version 2.",
            "BSD-3-Clause OR GPL-2.0-only",
        ),
        (
            "Licensed under your choice of the Redis Source Available License 2.0 (RSALv2) or the\n"
            "Server Side Public License v1 (SSPLv1).\n\n"
            "Portions of this file are available under BSD3 terms; see LICENSES.",
            "LicenseRef-scancode-rsalv2 OR SSPL-1.0",
        ),
        ("Proprietary and confidential.", "LicenseRef-scancode-proprietary-license"),
        ("Copyright 2020 Acme.\n\nFor internal use only.", "LicenseRef-scancode-proprietary-license"),
        ("FOR INTERNAL USE ONLY", "LicenseRef-scancode-proprietary-license"),
        ("For research purposes only.", "LicenseRef-scancode-proprietary-license"),
        ("This file may not be copied.", "LicenseRef-scancode-proprietary-license"),
        ("Transport adapter, for internal use only.", None),
        ("Whitespace in header names is forbidden.", None),
        ("The key is inactive, and may not be used to sign requests.", None),
        ("Licensed under the Otter Community License.", "LicenseRef-scancode-unknown"),
        ("Copyright 2020 Acme. All rights reserved. See LICENSE.", None),
        ("Checks the licence of each package.", None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_notice(notice, expression):
    assert notice_in(commented(notice) + CODE, "a.py") == expression
    assert notice_in(f"#include <a.h>\n/*\n{commented(notice, ' *')} */\nint a;", "a.c") == expression


def test_code_and_prose_that_mention_a_licence_are_no_notice():
    assert notice_in('NAMES = ["GNU General Public License"]\n', "a.py") is None
    assert notice_in("# The GPL license\n\nAn essay.\n", "a.md") is None


@pytest.mark.parametrize(
    ("expression", "kind"),
    [
        ("MIT OR GPL-2.0-only", "permissive"),
        ("MIT AND (GPL-2.0-only OR MPL-2.0)", "restricted"),
        ("Apache-2.0 WITH LLVM-exception", "permissive"),
        ("GPL-2.0-only WITH Classpath-exception-2.0", "restricted"),
        ("Apache-2.0 WITH LicenseRef-scancode-commons-clause", "restricted"),
        ("MIT AND LicenseRef-Otter", "unknown"),
    ],
)
def test_an_expression(expression, kind):
    assert class_of(expression) == kind


@pytest.mark.parametrize("shard_size", ["64MB", 300])
def test_the_nearest_folder_and_the_notice_decide(tmp_path, shard_size):
    repositories = {
        "open": {
            "a.py": CODE,
            "own.py": commented(GPL_NOTICE) + CODE,
            "gpl/a.py": CODE,
            "gpl/COPYING": b"\xa9 2020 Acme\n" + GPL.encode(),
            "odd/LICENSE.txt": "Do be kind to the otters.",
            "odd/a.py": CODE,
            "docs/license.rst": ".. literalinclude:: ../LICENSE\n",
            "docs/a.py": CODE,
            "src/license.py": GPL,
            "COPYRIGHT": "Acme and friends",
            "LICENSE": MIT,
        },
        "closed": {
            "LICENSE": GPL,
            "a.py": commented(APACHE_NOTICE) + CODE,
            "lib/a.py": CODE,
            "lib/LICENSES/MIT.txt": MIT,
            "demo/package.json": '{"license": "ISC"}',
        },
        "bare": {"a.py": CODE, "b.py": commented(APACHE_NOTICE) + CODE},
        "manifest": {"package.json": '{"license": "GPL-3.0"}'},
        "readme": {"README.md": "# Otter\n\n## License\n\nGNU General Public License v3\n"},
        "choice": {"LICENSE": MIT + GPL, "package.json": '{"license": "(MIT OR GPL-3.0-or-later)"}'},
    }
    summary, kept, removed = run(tmp_path, "license_select", repositories, shard_size)

    found = {
        name: (row["license"], row["license_class"], row["license_evidence"]) for name, row in kept.items()
    }
    assert {name: fields for name, fields in found.items() if name.endswith(".py")} == {
        "open:a.py": ("MIT", "permissive", "LICENSE"),
        "open:docs/a.py": ("MIT", "permissive", "LICENSE"),
        "open:src/license.py": ("MIT", "permissive", "LICENSE"),
        "closed:lib/a.py": ("MIT", "permissive", "lib/LICENSES/MIT.txt"),
        "bare:a.py": (None, "none", None),
        "bare:b.py": ("Apache-2.0", "permissive", "b.py"),
    }
    assert found["choice:LICENSE"] == ("GPL-3.0-or-later OR MIT", "permissive", "package.json")
    assert kept["open:a.py"]["license_copyright"] == "Copyright (c) 2021 Acme Tools"
    assert removed["open:odd/a.py"]["reason"] == "unknown_license"
    assert removed["open:own.py"]["detail"] == "GPL-2.0-or-later AND MIT, according to LICENSE, own.py"
    assert {"closed:a.py", "closed:demo/package.json", "manifest:package.json", "readme:README.md"} < set(
        removed
    )
    losers = [note.partition(" files")[0] for note in summary.stats["notes"] if " loses " in note]
    assert sorted(losers) == [
        "closed loses 3 of 5",
        "manifest loses 1 of 1",
        "open loses 5 of 11",
        "readme loses 1 of 1",
    ]
    assert "license_select.own_code" in summary.stats["notes"][0]
    assert summary.stats["none"] == 1


@pytest.mark.parametrize(
    ("field", "file", "expression"),
    [
        ("License-Expression: MIT OR GPL-3.0-only", GPL, "GPL-3.0-only OR MIT"),
        ("Classifier: License :: OSI Approved :: Apache Software License", MIT, "MIT"),
        ("Classifier: License :: OSI Approved :: Apache Software License", None, "Apache-2.0"),
    ],
    ids=["expression", "file", "classifier"],
)
def test_a_wheels_licence_covers_all_of_it(tmp_path, field, file, expression):
    files = {"otter/a.py": CODE, "otter-1.dist-info/METADATA": f"Metadata-Version: 2.4\n{field}\n\nAbout.\n"}
    write_zip(
        tmp_path / "in/otter-1-py3-none-any.whl", files | {"otter-1.dist-info/licenses/LICENSE": file or ""}
    )
    build({"steps": ["code2parquet", "license_select"]}, tmp_path / "in", tmp_path / "out")
    assert rows(tmp_path / "out", "license_select")["license"][0].as_py() == expression


REPOSITORIES = {
    "acme/secret-main": {"a.py": commented("Proprietary and confidential.") + CODE},
    "acme/mit": {"a.py": CODE, "LICENSE": MIT},
    "acmes/mpl": {"a.py": CODE, "LICENSE": TEXTS["MPL-2.0"]},
    "bare": {"a.py": CODE},
    "odd": {"a.py": CODE, "LICENSE": "Be kind."},
}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "acme/mit bare"),
        ({"own_code": True}, "acme/mit acme/secret-main acmes/mpl bare odd"),
        ({"own_code": ["ACME"]}, "acme/mit acme/secret-main bare"),
        (
            {"own_code": True, "opt_out": ["https://github.com/acme/secret.git", "o*"]},
            "acme/mit acmes/mpl bare",
        ),
        ({"opt_out": ["otter/bare", "otter/mit"], "own_code": "otter/odd"}, "acme/mit"),
        ({"allow_no_license": False, "allow_unknown_license": True}, "acme/mit odd"),
        ({"allowed_licenses": ["mpl-2.0"], "denied_licenses": "MIT"}, "acmes/mpl bare"),
    ],
    ids=str,
)
def test_the_options(tmp_path, options, expected):
    _, kept, _ = run(tmp_path, "license_select", REPOSITORIES, **options)
    assert sorted({name.partition(":")[0] for name in kept}) == expected.split()


def test_an_edit_to_the_opt_out_file_is_noticed(tmp_path):
    listed = tmp_path / "opt-out.txt"
    for text, gone in (("# Nobody\n", set()), ("acme  # by e-mail\r\n", {"acme/mit", "acme/secret-main"})):
        listed.write_text(text)
        _, _, removed = run(tmp_path, "license_select", REPOSITORIES, opt_out_file=str(listed))
        assert {
            name.partition(":")[0] for name, row in removed.items() if row["reason"] == "opted_out"
        } == gone


@pytest.mark.parametrize(
    ("options", "message"),
    [({"opt_out_file": "absent.txt"}, "cannot read"), ({"allowed_licenses": ["MPL-2.O"]}, "mean 'MPL-2.0'")],
)
def test_wrong_options_stop_the_run(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        run(tmp_path, "license_select", REPOSITORIES, **options)


def test_the_attribution_follows_an_edited_licence(tmp_path):
    recipe = {"steps": ["code2parquet", "license_select", "file_select", "header_cleanser", "attribution"]}
    for holder in ("Acme Tools", "Otter Works"):
        files = {
            "LICENSE": MIT.replace("Acme Tools", holder),
            "a.py": "# Copyright 1999 Beaver Inc.\n" + CODE,
        }
        write_zip(tmp_path / "in/open.zip", files)
        write_zip(tmp_path / "in/closed.zip", {"LICENSE": GPL, "a.py": CODE})
        build(recipe, tmp_path / "in", tmp_path / "out")
        notice = (tmp_path / "out/export/attribution/NOTICE.txt").read_text()
        assert f"1 file(s): MIT\n\nCopyright (c) 2021 {holder}\n\n# Copyright 1999 Beaver Inc.\n" in notice
        assert TEXTS["MIT"] in notice and "closed" not in notice
    line = json.loads((tmp_path / "out/export/attribution/attribution.jsonl").read_text())
    assert (line["repo_name"], line["repo_path"], line["license"]) == ("open", "a.py", "MIT")

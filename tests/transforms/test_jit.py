import os
import subprocess
import sys

from tests.homeless import without_a_home

PROGRAM = """
import sys
import numpy as np
from transforms.dedup._shingles import as_sets

distinct, _ = as_sets(np.array([7, 2, 7], np.uint64), np.array([0, 3]))
print(distinct.tolist(), "numba.np.linalg" in sys.modules)
"""


def test_a_second_process_runs_a_kernel_without_loading_the_compiler(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = [
        subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True) for _ in range(2)
    ]
    assert printed == ["[2, 7] True\n", "[2, 7] False\n"]


CALLER = """
import helpers
from helpers import TABLE, step
from transforms.jit import kernel

@kernel
def total(x):
    return step(x) + TABLE[0] + helpers.OFFSET

print(total(1), len(total.stats.cache_hits))
"""
HELPERS = """
import numpy as np
from transforms.jit import kernel

TABLE, OFFSET = np.array([{table}]), {offset}

@kernel
def inner(x):
    return x * {factor}

@kernel
def step(x):
    return inner(x)
"""


def run_caller(folder, environment, **values):
    """The kernel's result, and whether its machine code came from the disk."""
    (folder / "caller.py").write_text(CALLER)
    (folder / "helpers.py").write_text(HELPERS.format(**{"factor": 1, "table": 10, "offset": 100} | values))
    printed = subprocess.check_output([sys.executable, "-B", folder / "caller.py"], env=environment)
    result, hits = map(int, printed.split())
    return result, bool(hits)


def test_a_kernel_follows_the_kernels_and_constants_of_other_files(tmp_path):
    assert run_caller(tmp_path, os.environ) == (111, False)
    assert run_caller(tmp_path, os.environ, factor=2) == (112, False)
    assert run_caller(tmp_path, os.environ, table=20) == (121, False)
    assert run_caller(tmp_path, os.environ, offset=200) == (211, False)
    assert run_caller(tmp_path, os.environ) == (111, True)


def test_kernels_run_and_are_kept_where_neither_the_package_nor_home_can_be_written(tmp_path):
    # A file in a folder's place stops root too.
    (tmp_path / "__pycache__").touch()
    environment = without_a_home(tmp_path)
    assert [run_caller(tmp_path, environment) for _ in range(2)] == [(111, False), (111, True)]


def test_a_temporary_cache_that_others_may_write_to_is_not_used(tmp_path):
    environment = without_a_home(tmp_path)
    (exposed := tmp_path / f"dpk-assets-{os.getuid()}").mkdir()
    exposed.chmod(0o777)
    program = "from transforms.caches import cache_folder; (cache_folder() / 'file').touch()"
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    assert [*tmp_path.iterdir()] == [exposed] and not any(exposed.iterdir())

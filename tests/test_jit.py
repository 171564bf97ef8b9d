import os
import subprocess
import sys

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

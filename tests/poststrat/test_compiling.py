import subprocess
import sys

from poststrat import compiling

SCRIPT = """
import sys
import numpy as np
from poststrat import compiling
from poststrat.arrays import kernel

compiling.LAST_TRIED = (0, int(sys.argv[1]))

@kernel
def doubled(values):
    out = np.empty(len(values))
    for i in range(len(values)):
        out[i] = 2 * values[i]
    return out

print(doubled(np.ones(3)).sum(), len(doubled.stats.cache_hits))
"""


def test_compiled_code_is_found_again_by_a_tried_numba_and_by_a_later_one(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)

    def run(last_tried):
        call = [sys.executable, tmp_path / "script.py", str(last_tried)]
        return subprocess.check_output(call, text=True).split()

    assert run(compiling.LAST_TRIED[1]) == ["6.0", "0"]
    assert run(compiling.LAST_TRIED[1]) == run(0) == ["6.0", "1"]

import os
import subprocess
import sys

# The two kernels that compile fastest.
SCRIPT = """
import numpy as np
from headwise.descriptors._histograms import compute_block_histograms
from headwise.descriptors._lbp import compute_binary_patterns

maps = np.arange(1024, dtype=np.float32).reshape(1, 32, 32)
patterns = compute_binary_patterns(maps, np.array([[-1, 0]]))
histogram = np.empty(2, np.float32)
compute_block_histograms(patterns, 1, 2, histogram)
print(histogram)
"""


def test_compilation_is_logged_once_and_cached(tmp_path):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}

    def run_script():
        command = [sys.executable, "-c", SCRIPT]
        result = subprocess.run(
            command, env=environment, capture_output=True, text=True, check=True
        )
        return result, {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}

    first_run, cache_files = run_script()
    assert first_run.stderr.count("Compiling") == 1
    assert len(cache_files) == 2
    second_run, later_cache_files = run_script()
    assert second_run.stderr == ""
    assert later_cache_files == cache_files
    assert second_run.stdout == first_run.stdout == "[0.96875 0.03125]\n"

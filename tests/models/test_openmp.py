"""FAISS beside torch, where the wheels of both bring an OpenMP runtime."""

import os
import subprocess
import sys

import pytest

SETTINGS_AT_IMPORT = """
import os, sys

def report(event, arguments):
    if event == "import" and arguments[0] == "faiss":
        print(os.environ.get("KMP_DUPLICATE_LIB_OK"), os.environ["OMP_NUM_THREADS"], flush=True)
        os._exit(0)

sys.addaudithook(report)
import resight.memory.index.vector_index
"""


@pytest.mark.parametrize(
    ("runtime", "settings"),
    [("faiss/.dylibs/libomp.dylib", "TRUE 1\n"), ("faiss_cpu.libs/libgomp.so.1", "None 8\n")],
)
def test_a_second_llvm_runtime_is_allowed_and_starts_no_threads(tmp_path, runtime, settings):
    (wheel := tmp_path / "faiss_cpu-1.0.dist-info").mkdir()
    (wheel / "RECORD").write_text(f"{runtime},,\n")
    (tmp_path / runtime).parent.mkdir(parents=True)
    (tmp_path / runtime).touch()
    environment = os.environ | {"OMP_NUM_THREADS": "8"}
    environment.pop("KMP_DUPLICATE_LIB_OK", None)
    command = [sys.executable, "-c", SETTINGS_AT_IMPORT]
    assert subprocess.check_output(command, cwd=tmp_path, env=environment, text=True) == settings

"""Without a GPU, the device tests run under a CUDA simulator, which needs a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[2]
SIMULATOR_DIRECTORY = ROOT.parent / "shared" / "gpu"


@pytest.mark.skipif(torch.cuda.is_available(), reason="The device tests run on the real GPU.")
@pytest.mark.skipif(not SIMULATOR_DIRECTORY.is_dir(), reason="The CUDA simulator is absent.")
def test_device_tests_pass_under_the_simulator():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "simulated_cuda", "--tb=short"]
    process = subprocess.run(
        [*command, "tests/gpu/test_cuda.py"],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(SIMULATOR_DIRECTORY), "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert " passed" in process.stdout.splitlines()[-1]

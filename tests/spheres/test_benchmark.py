import re
import subprocess
import sys

from tests.conftest import ROOT


def test_the_rehearsal_compares_solvers_on_the_same_problem():
    command = [sys.executable, ROOT / "experiments" / "benchmarks" / "spheres.py", "--quick"]
    printed = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    assert printed.count("balanced SVC") == 2
    assert float(re.search(r"objectives differ by (\S+)\)", printed)[1]) < 1e-6

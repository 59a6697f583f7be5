import json
import subprocess
import sys
from pathlib import Path


def test_a_small_soak_ends_with_no_duplicate_and_every_slide_accounted_for():
    command = [sys.executable, Path(__file__).parent.parent / "benchmarks/soak.py", "--slides", "48", "--kills", "6"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    found = json.loads(ran.stdout)
    assert (found["faults"], found["kills"]) == ([], 6)
    assert found["messages_heard"] == found["distinct_messages"] > 5

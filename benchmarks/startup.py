"""The CPU time that the installed plugin adds to a pytest run that does not use it. The target is under 5 ms.

python benchmarks/startup.py
"""

import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from measure import print_table, run_command

PROJECT_ROOT = Path(__file__).parent.parent
REPEAT = 40
# Starting Python and importing pytest take the same time with and without the plugin, so they are not timed.
TIMING_SCRIPT = """
import sys, time, pytest
sys.path.append(sys.argv[1])
start = time.process_time()
assert pytest.main(["-q", "-p", "no:cacheprovider"]) == 0
assert ("pytest_upkeep.entry" in sys.modules) == (sys.argv[1] == "../with")
print(time.process_time() - start)
"""


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as temporary_path:
        scratch_directory = Path(temporary_path)
        python = scratch_directory / "venv/bin/python"
        client_root = scratch_directory / "client"
        # Install a wheel, not an editable link, because pytest reads the list of every plugin's installed files.
        ignore = shutil.ignore_patterns(".*", "__pycache__", "build")
        shutil.copytree(PROJECT_ROOT, scratch_directory / "source", ignore=ignore)
        pip_install = [sys.executable, "-m", "pip", "--python", python, "install", "-q"]
        run_command([sys.executable, "-m", "venv", "--without-pip", "venv"], scratch_directory)
        run_command([*pip_install, "pytest"], scratch_directory)
        run_command([*pip_install, "--no-deps", "--target=with", "./source"], scratch_directory)
        (scratch_directory / "without").mkdir()
        client_root.mkdir()
        (client_root / "test_nothing.py").write_text("def test_nothing():\n    pass\n", encoding="utf-8")

        def measure_milliseconds(site_directory: str) -> float:
            output = run_command([python, "-c", TIMING_SCRIPT, f"../{site_directory}"], client_root)
            return 1000 * float(output.split()[-1])

        samples = [(measure_milliseconds("without"), measure_milliseconds("with")) for _ in range(REPEAT + 1)]
    del samples[0]  # the first run compiles bytecode
    medians = {
        "without the plugin": statistics.median(baseline for baseline, _ in samples),
        "added by the plugin": statistics.median(with_plugin - baseline for baseline, with_plugin in samples),
    }
    print_table("Plain pytest, median", {"CPU": {label: f"{median:.1f} ms" for label, median in medians.items()}})


if __name__ == "__main__":
    main()

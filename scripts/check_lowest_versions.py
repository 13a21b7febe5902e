"""Run the tests in a new environment that has the lowest declared version of each dependency."""

import argparse
import os
import re
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="where to build the environment")
parser.add_argument("--no-tests", action="store_true", help="only build the environment")
options = parser.parse_args()

project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = project["optional-dependencies"]
declared = [*project["dependencies"], *extras["batch"], *extras["netcdf"], *extras["fetch"]]
lowest = [re.sub(r">=([^,]+).*", r"==\1", requirement) for requirement in declared]

venv.create(options.folder, with_pip=True)
python = options.folder.resolve() / ("Scripts" if os.name == "nt" else "bin") / "python"
subprocess.run([python, "-m", "pip", "install", "--quiet", *lowest, "-e", f"{ROOT}[test]"], check=True)
print("Installed:", *lowest)
if not options.no_tests:
    sys.exit(subprocess.run([python, "-m", "pytest"], cwd=ROOT).returncode)

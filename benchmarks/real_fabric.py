"""The time to read and check a fabric of 96 switches, with and without its routes in the cache.

Run: .venv/bin/python benchmarks/real_fabric.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import rocelab

LAB = "topology: {kind: leaf-spine, leaves: 64, spines: 32, hosts_per_leaf: 32, speed: 400G, routing: unnumbered}"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "lab.yml").write_text(f"{LAB}\nconfig: {{asic: tomahawk5}}\n")
        rocelab.render(Path(folder, "lab.yml"), Path(folder, "fabric"))
        env = os.environ | {"ROCELAB_CACHE": f"{folder}/cache"}
        for name in ("with FRR learning its routes", "with its routes cached", "again"):
            began_s = time.perf_counter()
            command = [sys.executable, "-m", "rocelab", "check", "fabric", "--json"]
            found = json.loads(subprocess.run(command, cwd=folder, env=env, capture_output=True, check=True).stdout)
            if found["not_checked"]:
                raise SystemExit(found["not_checked"][0])
            print(f"check of {len(found['asics'])} switches, {name}: {time.perf_counter() - began_s:.1f} s")


if __name__ == "__main__":
    main()

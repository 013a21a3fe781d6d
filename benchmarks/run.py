"""Measures what docs/performance.md reports. Run: .venv/bin/python benchmarks/run.py"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import rocelab

REPEATS = 3
PERMUTATION = """
topology: {{kind: leaf-spine, leaves: {leaves}, spines: 16, hosts_per_leaf: 16, speed: 100G, delay: 1us}}
workload: [{{kind: permutation, hosts: all, shift: 16, size: {size}}}]
"""


def report(name: str, values: list[float], unit: str) -> None:
    print(f"{name}: {statistics.median(values):.3g} {unit} ({min(values):.3g} to {max(values):.3g})")


def command_s(folder: str, *arguments: str) -> float:
    began_s = time.perf_counter()
    subprocess.run([sys.executable, "-m", "rocelab", *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began_s


def million_hops_per_s(lab: rocelab.Lab) -> float:
    began_s = time.process_time()
    result = rocelab.run(lab, sim=True, baseline=False)
    return float(result["totals.packet_hops"] / (time.process_time() - began_s) / 1e6)


def available_mb() -> float:
    line = next(line for line in Path("/proc/meminfo").read_text().splitlines() if line.startswith("MemAvailable"))
    return int(line.split()[1]) * 1.024e-3


def lab_that_stays_up(folder: str) -> None:
    """Memory is what the machine loses, so the kernel's share counts too."""
    path = Path(folder, "benchmark.yml")
    path.write_text("topology: {kind: leaf-spine, leaves: 8, spines: 8, hosts_per_leaf: 8}")
    show = ["show", "queue", "counters"]
    timed = f"TIMEFORMAT=%R; time {' '.join(show)} >/dev/null"
    figures = []
    for _ in range(REPEATS):
        before_mb = available_mb()
        try:
            up_s = command_s(folder, "up", str(path))
            used_mb = before_mb - available_mb()
            inside_s = float(rocelab.execute(path, "leaf1", ["bash", "-c", timed], capture_output=True).stderr)
            figures.append([up_s, used_mb, inside_s, command_s(folder, "exec", str(path), "leaf1", "--", *show)])
        finally:
            rocelab.down(path)
        time.sleep(5)  # the kernel frees namespaces in the background
    names = (("up, 16 switches and 64 hosts", "s"), ("its memory", "MB"), ("show, inside", "s"), ("show, by exec", "s"))
    for (name, unit), values in zip(names, zip(*figures, strict=True), strict=True):
        report(name, list(values), unit)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        report("demo, live", [command_s(folder, "run", "victim") for _ in range(REPEATS)], "s")
        report("demo, sim", [command_s(folder, "run", "victim", "--sim") for _ in range(REPEATS)], "s")
        lab_that_stays_up(folder)
        for leaves, size in ((8, "20MB"), (64, "10MB")):
            path = Path(folder, "permutation.yml")
            path.write_text(PERMUTATION.format(leaves=leaves, size=size))
            rates = [million_hops_per_s(rocelab.load_lab(path)) for _ in range(REPEATS)]
            report(f"permutation of {16 * leaves} hosts, sim", rates, "million packet-hops per CPU second")
            print(f"  peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MiB")


if __name__ == "__main__":
    main()

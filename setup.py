"""Compiles the engine; everything else is in pyproject.toml."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

ENGINE = Path("lib/rocelab/engine")

core = Extension(
    "rocelab.engine._core",
    [str(ENGINE / "_core.pyx")],
    depends=sorted(str(path) for path in (ENGINE / "core").glob("*.p*")),
    language="c++",
    extra_compile_args=["-O3", "-g0", "-fno-semantic-interposition", "-std=c++17"],
)
setup(ext_modules=cythonize([core], include_path=["lib"], build_dir="build"))

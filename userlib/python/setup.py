# SPDX-License-Identifier: MIT
"""The package carries the library and the keeper, which the project's own Makefile builds."""
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

HERE = Path(__file__).resolve().parent
TOP = HERE.parent.parent
ARCH = platform.machine().replace("aarch64", "arm64")
CARRIED = ["libobjzone.so.2", "objzone-keeper"]


class BuildWithLibrary(build_ext):
    def build_extension(self, ext: Extension) -> None:
        build = os.path.relpath(Path(self.build_temp).resolve(), TOP)
        subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "-C", TOP, f"BUILD={build}",
                        f"ARCHES={ARCH}", *(f"{build}/{ARCH}/{name}" for name in CARRIED)],
                       check=True)
        package = Path(self.get_ext_fullpath(ext.name)).parent
        package.mkdir(parents=True, exist_ok=True)
        for name in CARRIED:
            shutil.copy(TOP / build / ARCH / name, package)
        ext.extra_objects = [str(package / CARRIED[0])]
        super().build_extension(ext)


setup(
    version=re.findall(r'OZ_VERSION "(.*)"', (HERE.parent / "include/objzone.h").read_text())[0],
    ext_modules=[Extension(
        "objzone._core", sorted(f"core/{path.name}" for path in HERE.glob("core/*.c")),
        include_dirs=["../include", "../../uapi"],
        extra_compile_args=["-fvisibility=hidden", "-fno-plt"],
        runtime_library_dirs=["$ORIGIN"])],
    cmdclass={"build_ext": BuildWithLibrary},
)

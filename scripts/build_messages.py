"""Generate the message packages that this environment lacks, and install them into it."""

import importlib.util
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from gabor_ica_detector.stream.definitions import DEFINITIONS

PREFIX = Path(sys.prefix)

MANIFEST = """<?xml version="1.0"?>
<package format="3">
  <name>{package}</name>
  <version>0.0.0</version>
  <description>The types of {package} that gabor_ica_detector publishes</description>
  <maintainer email="nobody@example.com">generated</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""

PROJECT = """cmake_minimum_required(VERSION 3.20)
project({package})
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)
rosidl_generate_interfaces({package} {files} DEPENDENCIES geometry_msgs std_msgs)
ament_package()
"""


def forget_build_machine() -> None:
    """Blank the include paths that the wheels keep from the machine that built them."""
    for path in PREFIX.glob("share/*/cmake/*generator_pyExport.cmake"):
        path.write_text(re.sub(r'"/opt/python/[^"]*"', '""', path.read_text()))


def build(package: str, source: Path) -> None:
    """Write the package's sources into `source`, compile them and install the result."""
    (source / "msg").mkdir()
    files = []
    for name, text in DEFINITIONS.items():
        if name.startswith(f"{package}/"):
            files.append(f"{name.removeprefix(f'{package}/')}.msg")
            (source / files[-1]).write_text(text)
    (source / "package.xml").write_text(MANIFEST.format(package=package))
    (source / "CMakeLists.txt").write_text(PROJECT.format(package=package, files=" ".join(files)))
    variables = {
        "BUILD_TESTING": "OFF",
        "CMAKE_INSTALL_PREFIX": PREFIX,
        "CMAKE_PREFIX_PATH": os.environ["AMENT_PREFIX_PATH"].replace(os.pathsep, ";"),
        "PYTHON_INSTALL_DIR": Path(sysconfig.get_path("purelib")).relative_to(PREFIX),
        "Python3_EXECUTABLE": sys.executable,
    }
    folder = source / "build"
    definitions = [f"-D{name}={value}" for name, value in variables.items()]
    subprocess.run(["cmake", "-S", source, "-B", folder, *definitions], check=True)
    jobs = str(os.cpu_count() or 1)
    subprocess.run(["cmake", "--build", folder, "-j", jobs, "--target", "install"], check=True)


def main() -> None:
    """Build each package that cannot be imported."""
    forget_build_machine()
    for package in sorted({name.split("/")[0] for name in DEFINITIONS}):
        if importlib.util.find_spec(package) is None:
            with tempfile.TemporaryDirectory() as source:
                build(package, Path(source))


if __name__ == "__main__":
    main()

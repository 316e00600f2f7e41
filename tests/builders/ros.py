"""Runs a command with the tests' ROS 2, in namespaces of its own, so that DDS reaches nothing but its own children."""

import functools
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.builders.availability import require

ROOT = Path(__file__).parents[2]
PREFIX = Path(sys.prefix, "ros")  # where `make test` installs it
PACKAGES = Path(sysconfig.get_path("platlib", vars={"base": PREFIX, "platbase": PREFIX}))
# Fast DDS also talks through files in /dev/shm, which a network namespace alone would leave shared.
# The first process of a PID namespace takes all others with it, whatever becomes of the test.
APART = [
    *("unshare", "--net", "--mount", "--pid", "--kill-child", *([] if os.geteuid() == 0 else ["--map-root-user"])),
    *("sh", "-c", 'ip link set lo up && mount -t tmpfs tmpfs /dev/shm && "$@"', "sh"),
]


@functools.cache
def _can_be_apart() -> bool:
    try:
        return subprocess.run([*APART, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def require_ros() -> None:
    require((PACKAGES / "rclpy").is_dir(), "rclpy is not installed; `make test` does that on Linux for x86-64")
    require(_can_be_apart(), "ROS runs only in a network namespace of its own, which `unshare` and `ip` cannot make")


def run_with_ros(folder: Path, *arguments, timeout=900) -> subprocess.CompletedProcess:
    """Python with these arguments."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, [ROOT / "src", ROOT, PACKAGES])),
        "LD_LIBRARY_PATH": os.pathsep.join(map(str, [PREFIX / "lib", *PACKAGES.glob("*.libs")])),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "ROS_LOG_DIR": str(folder / "ros_logs"),
    }
    command = [*APART, sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=timeout)

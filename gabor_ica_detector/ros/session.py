"""A client's side of ROS: a node that is spun by hand, and a detector in a process of its own."""

from __future__ import annotations

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

PROGRAM = ("-m", "gabor_ica_detector.ros.main")
"""The arguments with which Python runs the node."""

_POLL_SECONDS = 0.05
_STOP_SECONDS = 10.0


class Session:
    """A node with a context of its own, which leaves the host program's rclpy and signals alone."""

    def __init__(self, name: str, private: bool = False) -> None:
        """A `private` session is on localhost, in a domain and namespace that nothing else uses."""
        self.environment = private_environment() if private else {}
        """What another process needs to join it."""
        self.namespace = f"/run_{secrets.token_hex(4)}" if private else ""
        self._context = rclpy.Context()
        with _environment(self.environment):
            rclpy.init(
                args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO
            )
            self.node = rclpy.create_node(
                name,
                namespace=self.namespace,
                context=self._context,
                enable_rosout=False,
                start_parameter_services=False,
            )
        self.executor = SingleThreadedExecutor(context=self._context)
        self.executor.add_node(self.node)

    def spin_until(self, done: Callable[[], Any], seconds: float) -> bool:
        """Run callbacks until `done()` is true, and tell whether that came within `seconds`."""
        deadline = time.monotonic() + seconds
        while not done():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            self.executor.spin_once(min(left, _POLL_SECONDS))
        return True

    def spin_for(self, seconds: float) -> None:
        """Run callbacks for a time, and at least one that is ready."""
        self.executor.spin_once(0)
        self.spin_until(lambda: False, seconds)

    def close(self) -> None:
        """Leave the ROS graph."""
        self.executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()


class NodeProcess:
    """A running `detector_node`."""

    def __init__(self, process: subprocess.Popen[bytes], log_path: Path) -> None:
        self.process, self._log_path = process, log_path

    @property
    def log(self) -> str:
        """All that it has printed."""
        return self._log_path.read_text(errors="replace")


@contextmanager
def node_process(
    session: Session,
    parameters: Mapping[str, Any],
    remappings: Mapping[str, str] | None = None,
    program: Sequence[str] = PROGRAM,
) -> Iterator[NodeProcess]:
    """Run `detector_node` in a session's domain and namespace, and end it afterwards."""
    with tempfile.TemporaryDirectory(prefix="gabor-ica-") as name:
        folder = Path(name)
        # ROS cannot read an empty list. JSON is YAML in which no text can pass for a number.
        values = {key: value for key, value in parameters.items() if value != []}
        file = folder / "parameters.yaml"
        text = json.dumps({"/**": {"ros__parameters": values}}, ensure_ascii=False)
        file.write_text(text, encoding="utf-8")
        command = [sys.executable, *program, "--ros-args", "--params-file", str(file)]
        for old, new in {"__ns": session.namespace or "/", **(remappings or {})}.items():
            command += ["-r", f"{old}:={new}"]
        environment = {**os.environ, **session.environment, "ROS_LOG_DIR": name}
        with (folder / "output").open("wb") as log:
            process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            yield NodeProcess(process, folder / "output")
        finally:
            process.terminate()
            try:
                process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def private_environment() -> dict[str, str]:
    """Return the variables that keep ROS on localhost, in a domain picked at random."""
    # Higher domains use ports that Linux hands out to other programs.
    domains = [str(n) for n in range(1, 101) if str(n) != os.environ.get("ROS_DOMAIN_ID")]
    humble = {"ROS_LOCALHOST_ONLY": "1"} if os.environ.get("ROS_DISTRO") == "humble" else {}
    return {
        "ROS_DOMAIN_ID": secrets.choice(domains),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
        **humble,
    }


@contextmanager
def _environment(changes: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes:
            del os.environ[name]
        os.environ.update(before)

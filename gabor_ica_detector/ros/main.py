"""The `detector_node` executable."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import threading
import traceback
from concurrent.futures import Future
from typing import Any

from gabor_ica_detector.model.errors import DetectorError
from gabor_ica_detector.ros import require_ros

_GRACE = 3.0
"""Seconds for a clean exit. Compiling takes longer, and cannot be interrupted."""


def main() -> None:
    """Run the node until SIGINT or SIGTERM, and exit with 0; or with 2 if it cannot start."""
    stop = threading.Event()
    waker: Future[Any] = Future()
    status = 0

    def run() -> None:
        nonlocal status
        try:
            status = _run(stop, waker)
        except DetectorError as error:
            print(f"detector_node: {error}", file=sys.stderr)
            status = 2
        except BaseException:
            traceback.print_exc()
            status = 1
        stop.set()

    # The node has a thread of its own, so that a signal never lands in the middle of its work.
    # Nor may the handler take the event's lock, which the code that it interrupts may hold.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    thread = threading.Thread(target=run, name="executor", daemon=True)
    thread.start()
    stop.wait()
    waker.add_done_callback(_wake)
    thread.join(_GRACE)
    sys.stdout.flush()
    os._exit(status)


def _wake(waker: Future[Any]) -> None:
    with contextlib.suppress(Exception):  # The node may have ended already.
        waker.result().trigger()


def _run(stop: threading.Event, waker: Future[Any]) -> int:
    require_ros()
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.impl.implementation_singleton import rclpy_implementation
    from rclpy.signals import SignalHandlerOptions

    from gabor_ica_detector.ros.node import SUCCESS, DetectorNode

    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        reason = " ".join(str(error).split())
        if "same type" in reason:
            reason += ". ROS cannot read a list that mixes 1 and 0.5: write 1.0, or quote the list"
        raise DetectorError(reason) from error
    try:
        node, executor = DetectorNode(), SingleThreadedExecutor()
        executor.add_node(node)
        waker.set_result(node.create_guard_condition(lambda: None))
        started = not node.settings.node.autostart or (
            node.trigger_configure() == SUCCESS and node.trigger_activate() == SUCCESS
        )
        while started and not stop.is_set():
            try:
                executor.spin_once()
            except (rclpy_implementation.RCLError, rclpy_implementation.InvalidHandle) as error:
                # Such as a service's answer to a client that has gone.
                node.get_logger().warning(str(error), throttle_duration_sec=10)
        node.on_shutdown(None)
        node.destroy_node()
        return 0 if started else 2
    finally:
        rclpy.shutdown()


if __name__ == "__main__":
    main()

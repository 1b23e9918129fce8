"""Subscriptions that the executor leaves alone, so that their traffic runs no Python."""

from __future__ import annotations

from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup


class PausableGroup(ReentrantCallbackGroup):
    """While it is paused, its subscriptions stay matched, and DDS keeps their newest messages."""

    def __init__(self, paused: bool) -> None:
        super().__init__()
        self.paused = paused
        """Only a callback of the executor may unset this: nothing else would wake it."""

    def can_execute(self, entity: Any) -> bool:
        return not self.paused


def take_queued(subscription: Any, raw: bool = False) -> list[Any]:
    """Empty a subscription's queue, and return the messages; with `raw`, as their bytes."""
    messages = []
    with subscription.handle:
        for _ in range(subscription.qos_profile.depth):
            if (taken := subscription.handle.take_message(subscription.msg_type, raw)) is None:
                break
            messages.append(taken[0])
    return messages

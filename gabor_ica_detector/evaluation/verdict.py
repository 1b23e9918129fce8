"""The outcome of a replay, as text and as JUnit XML."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from xml.etree import ElementTree

from gabor_ica_detector.formats.text import printable

_SHOWN = 20
_IN_JUNIT = 1000


@dataclass
class Verdict:
    """How one input compares with what was expected of it."""

    source: str
    passed: bool = False
    summary: str = "not compared"
    differences: list[tuple[str, list[str]]] = field(default_factory=list)
    """Each frame that differs, and how."""
    problems: list[str] = field(default_factory=list)
    """What could not be read. With any, the replay is an error whatever `passed` says."""
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0

    def lines(self, limit: int = _SHOWN) -> list[str]:
        """Return the verdict, and the first `limit` frames that differ."""
        word = "ERROR" if self.problems else "PASS" if self.passed else "FAIL"
        lines = [f"{word} {self.source}: {self.summary}"]
        lines += [f"  {frame}: {'; '.join(how)}" for frame, how in self.differences[:limit]]
        if len(self.differences) > limit:
            lines.append(f"  and {len(self.differences) - limit} more frames")
        return list(map(printable, lines))


def junit(verdicts: Sequence[Verdict]) -> bytes:
    """Return a report with one test case for each input."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name="gabor-ica replay",
        tests=str(len(verdicts)),
        errors=str(sum(bool(one.problems) for one in verdicts)),
        failures=str(sum(not (one.passed or one.problems) for one in verdicts)),
        time=f"{sum(one.seconds for one in verdicts):.3f}",
    )
    for one in verdicts:
        name, seconds = printable(one.source), f"{one.seconds:.3f}"
        case = ElementTree.SubElement(
            suite, "testcase", classname="replay", name=name, time=seconds
        )
        kind = "error" if one.problems else "system-out" if one.passed else "failure"
        detail = ElementTree.SubElement(case, kind)
        detail.text = "\n".join(one.lines(_IN_JUNIT))
        if kind != "system-out":
            detail.set("message", printable("; ".join(one.problems) or one.summary))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"

"""docs/settings.md is made from the declared settings. Run this file to write it again."""

import math
from pathlib import Path

from gabor_ica_detector.evaluation.tolerances import Tolerances
from gabor_ica_detector.model.mesh_settings import MeshSettings
from gabor_ica_detector.model.options import describe
from gabor_ica_detector.model.settings import DetectSettings, SourceSettings, TeachSettings
from gabor_ica_detector.offline.bag_topics import Topics
from gabor_ica_detector.offline.jobs import Jobs
from gabor_ica_detector.plugins.registry import discover
from gabor_ica_detector.ros.settings import NodeSettings
from gabor_ica_detector.stream.settings import StreamSettings

PAGE = Path(__file__).parent.parent / "docs/settings.md"
START = """\
<!-- Written by `python test/test_settings_page.py`. Change the settings, not this page. -->
# Settings

A setting has one name everywhere: `min_score` is a keyword in Python, a key in YAML and a parameter
of the node, and `--min-score` on the command line. There, a list of numbers is written `1,2`, and a
list of names or a mapping takes the option once for each item: `--label-sizes gear=60,200`. A
running node takes a new value for a setting that is marked live.
"""


def table(owners):
    rows = ["| name | default | range | meaning |", "|---|---|---|---|"]
    for prefix, owner in owners.items():
        for option in describe(owner):
            default = option.default
            shown = str(default).lower() if isinstance(default, bool) else default
            limits = ", ".join(option.choices)
            if math.isfinite(option.low):
                limits = f"{option.low:.10g} " + (
                    f"to {option.high:.10g}" if math.isfinite(option.high) else "or more"
                )
            live = " (live)" if option.live and owner is not TeachSettings else ""
            cells = (
                f"`{prefix}{option.name}`",
                "" if default in ("", (), {}) else f"`{shown}`",
                limits,
                option.help + live,
            )
            rows.append(f"| {' | '.join(cell.replace('|', '&#124;') for cell in cells)} |")
    return "\n".join(rows)


def page():
    ours = [p for p in discover().plugins if p.factory.__module__.startswith("gabor_ica_detector.")]
    ours.sort(key=lambda plugin: (plugin.kind != "method", plugin.name))
    factories = {plugin.name: plugin.factory for plugin in ours}
    sections = [
        ("Teaching", "For `teach`. They are saved in the library.", {"": TeachSettings}),
        ("Labelled pictures", "For `teach`, `evaluate` and `replay`.", {"": SourceSettings}),
        ("Meshes", "For `teach`. See [cad.md](cad.md).", {"": MeshSettings}),
        (
            "Options of methods and plugins",
            "Items of the teaching setting `options`. A method may set its plugins otherwise.",
            {f"{name}.": factory for name, factory in factories.items()},
        ),
        (
            "Detection",
            "For `Detector`, `detect`, `evaluate`, `replay` and the node.",
            {"": DetectSettings},
        ),
        ("Streams of frames", "For the node, and for bags and videos.", {"": StreamSettings}),
        ("The node", "For the node alone.", {"": NodeSettings}),
        ("Topics of a bag", "For `detect` and `replay`.", {"": Topics}),
        ("Many inputs", "For `detect` and `replay`.", {"": Jobs}),
        ("Tolerances of replay", "For `replay` and `assert_replay`.", {"": Tolerances}),
    ]
    return START + "".join(
        f"\n## {title}\n\n{use}\n\n{table(owners)}\n" for title, use, owners in sections
    )


def test_the_page_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == page(), "run: python test/test_settings_page.py"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

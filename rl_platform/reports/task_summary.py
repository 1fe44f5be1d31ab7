"""A task's own table and pictures, kept with a run so that a report needs no simulator."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rl_platform.core.errors import UserError
from rl_platform.core.files import save_text
from rl_platform.reports.tables import Table
from rl_platform.runs import files

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

FILE = "exhibits.json"


class TaskSummary(NamedTuple):
    comparison: Table
    pictures: Mapping[str, "Figure"]
    gains: Table | None = None  # what training added
    rule: tuple[str, float] | None = None  # the best, and its return on the validation episodes
    departures: Table | None = None  # where the policy departs from the user's rule

    def save(self, folder: Path) -> None:
        document = {
            "format_version": files.FORMAT_VERSION,
            "comparison": asdict(self.comparison),
            "gains": self.gains and asdict(self.gains),
            "rule": self.rule,
            "departures": self.departures and asdict(self.departures),
            "pictures": {
                title: json.loads(each.to_json()) for title, each in self.pictures.items()
            },
        }
        save_text(folder / FILE, json.dumps(document))

    @classmethod
    def load(cls, folder: Path) -> "TaskSummary | None":
        from plotly.graph_objects import Figure  # which a run's start should not wait for

        if not (path := folder / FILE).exists():
            return None
        try:
            document = json.loads(path.read_bytes())
            version, comparison = document["format_version"], Table(**document["comparison"])
            pictures = {k: Figure(v, skip_invalid=True) for k, v in document["pictures"].items()}
            gains, departures = (
                Table(**document[key]) if document.get(key) else None
                for key in ("gains", "departures")
            )
            name, score = document.get("rule") or (None, 0)
            rule = None if name is None else (str(name), float(score))
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(
                f"{path}: can't be read ({error}). 'rlp resume' rewrites it."
            ) from error
        files.require_known_version(path, version)
        return cls(comparison, pictures, gains, rule, departures)

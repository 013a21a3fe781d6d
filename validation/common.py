"""What the three parts share."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import rocelab


class Row(NamedTuple):
    case: str
    theirs: str
    ours: str
    holds: bool
    remark: str = ""


def lab_of(**keys) -> rocelab.Lab:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "validation.yml")
        path.write_text(json.dumps(keys))
        return rocelab.load_lab(path)


def sim(**keys) -> rocelab.Result:
    return rocelab.run(lab_of(**keys), sim=True, baseline=False)


def flow(source, target, size, name=None, **more):
    return {"name": name or f"{source}-{target}", "kind": "flow", "from": source, "to": target, "size": size, **more}

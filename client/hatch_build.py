"""Lays out the wheel of the SDK alone.

Its files go under `querypick_client/`, which a .pth file puts on the path. So they share no name with those
of the whole querypick: that one comes first where both are installed, and removing either leaves the other.
"""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FOLDER = "querypick_client"
# In place of each stands a module that names the install to run.
ABSENT = "cli distributed engine features files label_studio server simulation strategies".split()  # noqa: SIM905
STAND_IN = "from querypick.client.installs import not_in_sdk\n\nraise not_in_sdk(__name__)\n"


class Layout(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._staging = tempfile.TemporaryDirectory()
        root, staged = Path(self.root), Path(self._staging.name)
        package = staged / FOLDER / "querypick"
        is_sdist = (root / "PKG-INFO").exists()
        shutil.copytree((root if is_sdist else root.parent) / "protos/querypick", package)
        shutil.copytree(root / "querypick/client", package / "client")
        for name in ABSENT:
            (package / f"{name}.py").write_text(STAND_IN)
        (staged / f"{FOLDER}.pth").write_text(f"{FOLDER}\n")
        build_data["force_include"].update({str(path): path.name for path in staged.iterdir()})

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._staging.cleanup()

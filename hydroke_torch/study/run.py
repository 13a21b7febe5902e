"""What every result can do."""

from pathlib import Path
from typing import ClassVar


class Run:
    """A result that can be saved. `kind` names it in its folder, and picks its report."""

    kind: ClassVar[str]

    def save(self, folder: str | Path, *, overwrite: bool = False) -> Path:
        """Write the run folder, report included, whole or not at all, and return its path.

        With `overwrite`, an earlier run in `folder` is replaced. Files that you added there are kept.
        """
        from hydroke_torch.study.saving import save_run  # it imports every kind of result

        return save_run(self, folder, overwrite)

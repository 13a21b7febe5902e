"""What every result can do."""

from pathlib import Path


class Run:
    """A result that can be saved."""

    def save(self, folder: str | Path, *, overwrite: bool = False) -> Path:
        """Write the run folder, report included, whole or not at all, and return its path.

        With `overwrite`, an earlier run in `folder` is replaced. Files that you added there are kept.
        """
        from hydroke_torch.saving import save_run

        return save_run(self, folder, overwrite)

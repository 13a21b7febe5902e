"""`example_basin`: the basin that comes with the package."""

from dataclasses import replace
from pathlib import Path

from hydroke_torch.basin.record import Basin
from hydroke_torch.readers.read_basin import read_basin


def example_basin() -> Basin:
    """The Fulda, Germany, 1979-1988, from spotpy (MIT licence; see basin/fulda.LICENSE).

    Returns:
        A `Basin` of 2,976 km² with rain, temperature and flow.

    Example:
        >>> study = hk.run_study(hk.example_basin())
    """
    path = Path(__file__).parents[1] / "basin" / "fulda.csv"
    basin = read_basin(path, area_km2=2976.41, latitude=50.8, name="Fulda")
    return replace(
        basin, sources=("The bundled Fulda record, from spotpy 1.6.7 (Tobias Houska, MIT licence).",)
    )

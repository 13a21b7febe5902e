"""The Australian Water Balance Model (Boughton 2004)."""

from hydroke_torch.models.awbm.loop import SERIES, STORES, run_awbm
from hydroke_torch.models.awbm.parameters import CLASSIC, PARAMETERS
from hydroke_torch.models.model import WaterBalanceModel

MODEL = WaterBalanceModel(
    name="awbm",
    title="AWBM",
    parameters={name: PARAMETERS[name] for name in (*CLASSIC, "delay")},
    stores=STORES,
    series=SERIES,
    run=run_awbm,
)

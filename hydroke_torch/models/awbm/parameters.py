"""AWBM's parameters and their ranges."""

from hydroke_torch.models.extensions import ADDED
from hydroke_torch.models.model import FRACTION, POSITIVE, Parameter

MAX_DELAY = 5
SLOW_RECESSION = 0.995
"""The usual top of `k_base`. Beyond it, calibration likes a slow store that only fills, as a way to lose water."""
SPRING_FED_RECESSION = 0.999
"""The top of the second search. A store that is slower still, and starts empty, goes on filling through a decade of training."""

OWN = {
    "a1": Parameter("share of the basin in store 1", 0.134, FRACTION),
    "a2": Parameter("share of the basin in store 2", 0.433, FRACTION, shares_with="a1"),
    "c1": Parameter("capacity of store 1, mm", 7.0, (0.0, 50.0), POSITIVE),
    "c2": Parameter("capacity of store 2, mm", 70.0, (0.0, 200.0), POSITIVE),
    "c3": Parameter("capacity of store 3, mm", 150.0, (0.0, 500.0), POSITIVE),
    "bfi": Parameter("share of the excess that becomes baseflow", 0.35, FRACTION),
    "k_base": Parameter("daily recession of baseflow", 0.95, (0.0, SLOW_RECESSION), FRACTION, "near top"),
    # Swapping the two routing stores would give the same flow, with surface flow and baseflow misnamed.
    "k_surface": Parameter("daily recession of surface flow", 0.35, FRACTION, at_most="k_base"),
    "delay": Parameter("travel time to the gauge, days", 0.0, (0.0, MAX_DELAY)),
}
PARAMETERS = OWN | ADDED
CLASSIC = tuple(name for name in OWN if name != "delay")

"""The store network: a network whose neurons are stores of water."""

from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor, nn
from torch.func import functional_call

from hydroke_torch.basin.date_checks import on_dates
from hydroke_torch.errors import HydrokeError, require_within
from hydroke_torch.networks.inputs import PAPER_LAGS, SEASON, lagged_inputs, with_season
from hydroke_torch.networks.recipe import Recipe
from hydroke_torch.networks.store_layers import (
    HYDROGRAPH_DAYS,
    SNOW_BANDS,
    Bypass,
    Calendar,
    Demand,
    Outlet,
    Routing,
    Snow,
    Soil,
)
from hydroke_torch.runtime import seeded

MOST_NEURONS = 64
INPUTS_WITH_SNOW = 5
_RECENT_DAYS = HYDROGRAPH_DAYS - 1


@dataclass(frozen=True, eq=False)
class WaterBalance:
    """A run of the store network, with days on the last axis. Fluxes are in mm/day, and stores in mm at each day's end.

    `added_rain` is what the catch factor adds. `storage` is all the water held, and `snowpack` its frozen part.
    Each day, rain + added rain = flow + evaporation + loss + the rise in storage.
    `states` is (..., days, numbers): a run goes on from any row.
    """

    rain: Tensor
    added_rain: Tensor
    flow: Tensor
    evaporation: Tensor
    loss: Tensor
    storage: Tensor
    snowpack: Tensor
    states: Tensor


class StoreNetwork(nn.Module):
    """A network whose neurons are stores of water, so that it keeps the water balance whatever its weights.

    A neuron is AWBM's bucket (Boughton 2004). Each day its content S, in mm, becomes

        z = keep S + inflow - demand        S = clip(z, 0, capacity)        spill = max(z - capacity, 0)

    The layers are `snow`, `bypass`, `demand`, `soil`, `routing` and `outlet`. They pass water on in shares that sum to
    one, and no weight depends on rain, PET or a store's content. So more rain lowers no day's flow and adds no more
    than itself, and more PET never raises the flow. docs/store-network.md describes each layer.

    It maps (days, inputs) or (batch, days, inputs) to one flow a day, in mm/day. The inputs are not scaled: rain and
    evaporative demand in mm/day, the temperature in °C if it has snow, and the season's sine and cosine. `inputs`
    makes them from a dated table. `record` gives the neurons' contents in mm, and `balance` where the rain went.
    Its weights are float64 until you call `float()`, and the flow has the dtype of the inputs.

    Args:
        soil: The number of soil neurons.
        routing: The number of routing neurons, beside the fast store.
        snow: Whether it takes temperature, and has a snow layer.
        catch: A factor on the rain, for gauges that catch too little. It is not trained.
        seed: Draws the starting weights.

    Example:
        >>> weather = hk.StoreNetwork.inputs(basin.table)
        >>> hk.record(hk.StoreNetwork(), weather, "soil")
    """

    catch: Tensor
    season_sign: Tensor
    window_days = 3 * 365

    def __init__(
        self, soil: int = 8, routing: int = 6, *, snow: bool = True, catch: float = 1.0, seed: int = 0
    ) -> None:
        super().__init__()
        for neurons in (soil, routing):
            require_within("The number of neurons in a layer of stores", neurons, 2, MOST_NEURONS)
        require_within("The catch factor", catch, 1, 100)
        self.sizes = (INPUTS_WITH_SNOW if snow else INPUTS_WITH_SNOW - 1, soil, routing, 1)
        self.hidden_layers = ("snow", "soil", "routing") if snow else ("soil", "routing")
        self.register_buffer("catch", torch.tensor(float(catch), dtype=torch.float64))
        # -1 turns the season by half a year, for weights that were learned in the other hemisphere.
        self.register_buffer("season_sign", torch.ones((), dtype=torch.float64))
        with seeded(seed):
            self.snow = Snow() if snow else None
            self.bypass, self.demand = Bypass(), Demand()
            self.soil, self.routing, self.outlet = Soil(soil), Routing(soil, routing), Outlet()

    @staticmethod
    def inputs(weather: pd.DataFrame) -> pd.DataFrame:
        """The network's inputs, from a dated table of `rain`, `et` or `pet`, and perhaps `temperature`. It may have no gap."""
        table = on_dates(weather, "The weather").asfreq("D")
        table = with_season(table if "et" in table else table.rename(columns={"pet": "et"}))
        if not {"rain", "et"} <= set(table):
            raise HydrokeError(
                "The weather needs the columns rain, and et or pet. hk.thornthwaite derives PET."
            )
        table = table.filter(["rain", "et", "temperature", *SEASON])
        if (gaps := table.isna().any(axis=1)).any():
            raise HydrokeError(
                f"The weather has a gap on {gaps.idxmax().date()}. Fill it, or cut the table short."
            )
        return lagged_inputs(table, [(column, 0) for column in table])

    def forward(self, inputs: Tensor, state: Tensor | None = None) -> Tensor:
        """The flow, from a `state` of `balance`. By default the soil starts half full, and every other store empty."""
        flow = self._run(inputs, state, with_balance=False)
        assert isinstance(flow, Tensor)
        return flow.to(inputs.dtype) if inputs.is_floating_point() else flow

    def balance(self, inputs: Tensor, state: Tensor | None = None) -> WaterBalance:
        """Run as `forward` does, and give `flow`, `evaporation`, `loss`, `storage`, `snowpack` and the `states`."""
        balance = self._run(inputs, state, with_balance=True)
        assert isinstance(balance, WaterBalance)
        return balance

    def _run(self, inputs: Tensor, state: Tensor | None, with_balance: bool) -> Tensor | WaterBalance:
        rain, et, *temperature, sine, cosine = self._series(inputs)
        calendar = Calendar.of(
            self.season_sign * sine, self.season_sign * cosine, temperature[0] if temperature else None
        )
        of_snow, of_soil, of_routing, recent = self._starts(state)
        water = caught = self.catch * rain
        packs, snowpack = [], torch.zeros_like(rain)
        if self.snow:
            *packs, water, snowpack = self.snow(caught, *temperature, calendar, of_snow)
        water, *bypassing = self.bypass(water, calendar)
        demand = self.demand(et, calendar)
        soil, *draining, from_soil, in_soil = self.soil(water, demand, of_soil, with_balance)
        routing, released, from_routing = self.routing(
            draining, bypassing, demand, calendar, of_routing, with_balance
        )
        flow, loss, on_its_way = self.outlet(released, recent, with_balance)
        if not with_balance:
            return flow
        storage = snowpack + in_soil + routing.sum(-1).unsqueeze(-2) + on_its_way
        history = torch.cat([recent.expand(*released.shape[:-1], -1), released], -1)
        latest = history.unfold(-1, _RECENT_DAYS, 1)[..., 1:, :].transpose(-3, -2).flatten(-2)
        series = rain, caught - rain, flow.mT, from_soil + from_routing, loss, storage, snowpack
        states = torch.cat([*packs, soil, routing, latest], -1)
        return WaterBalance(*(one.squeeze(-2) for one in series), states)  # type: ignore[call-arg]

    def _series(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """Each input as (..., 1, days)."""
        if not isinstance(inputs, Tensor) or inputs.ndim < 2 or inputs.shape[-1] != self.sizes[0]:
            temperature = "temperature, " if self.snow else ""
            raise HydrokeError(
                f"This store network takes a tensor of (days, {self.sizes[0]}): rain, evaporative demand, {temperature}"
                "and the season's sine and cosine. Make them with StoreNetwork.inputs, and pass torch.tensor(inputs.values)."
            )
        return inputs.to(self.soil.start.dtype).mT.contiguous().split(1, -2)

    def _starts(self, state: Tensor | None) -> tuple[Tensor, Tensor | None, Tensor, Tensor]:
        """The state's parts: the snow, the soil and the routing as columns, and the latest releases."""
        sizes = [SNOW_BANDS if self.snow else 0, self.sizes[1], self.sizes[2] + 1, 2 * _RECENT_DAYS]
        whole = self.soil.start.new_zeros(sum(sizes)) if state is None else state.to(self.soil.start)
        snow, soil, routing, recent = whole.unsqueeze(-1).split(sizes, -2)
        return snow, None if state is None else soil, routing, recent.squeeze(-1).unflatten(-1, (2, -1))

    @torch.no_grad()
    def neurons(self) -> pd.DataFrame:
        """Each neuron's share of the basin's `area`, its `capacity` in mm, and the `time_scale` of its leak in days."""
        layers = {name: self.get_submodule(name).neurons() for name in self.hidden_layers}  # type: ignore[operator]
        tables = [
            pd.DataFrame({name: values.cpu().numpy() for name, values in figures.items()}).rename(
                index=lambda number, layer=layer: f"{layer}.{number + 1}"
            )
            for layer, figures in layers.items()
        ]
        table = pd.concat(tables).reindex(columns=["area", "capacity", "time_scale"]).rename_axis("unit")
        return table.fillna({"area": 1.0}).replace(torch.inf, torch.nan)

    def with_weights(self, weights: Tensor, inputs: Tensor) -> Tensor:
        """The flow with other `weights`, a row for each of a batch, in the order of `parameters`."""
        sizes = {name: own.numel() for name, own in self.named_parameters()}
        named = dict(zip(sizes, weights.unsqueeze(-2).split(list(sizes.values()), -1), strict=True))
        return functional_call(self, named, (inputs,), tie_weights=False)


RECIPE = Recipe(
    title="Store network",
    build=lambda inputs, hidden, _, seed: StoreNetwork(*hidden, snow=inputs == INPUTS_WITH_SNOW, seed=seed),
    powers={},
    # Controls bear on none of its stores, so close calls get no more of them.
    defaults={"weather_only": True, "hidden": (8, 6), "rain_lags": 1, "seeds": 3, "controls": 25},
    has_memory=True,
    baseline_lags=PAPER_LAGS,
    is_made_of_stores=True,
    is_scaled=False,
)

"""Stores as parallel scans over the last axis: log2(days) passes, and no loop over days."""

import torch
from torch import Tensor
from torch.nn.functional import pad


def _clip(values: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return torch.minimum(torch.maximum(values, low), high)


def _clipped_levels(shift: Tensor, low: Tensor, high: Tensor, start: Tensor) -> Tensor:
    """The level after each step x -> clip(x + shift, low, high). Two such steps compose into one."""
    days = shift.shape[-1]
    if days == 1:
        return _clip(start + shift, low, high)
    if days % 2:
        shift, low, high = (pad(part, (0, 1)) for part in (shift, low, high))
    (shift1, shift2), (low1, low2), (high1, high2) = (
        part.unflatten(-1, (-1, 2)).unbind(-1) for part in (shift, low, high)
    )
    second = _clipped_levels(
        shift1 + shift2, _clip(low1 + shift2, low2, high2), _clip(high1 + shift2, low2, high2), start
    )
    first = _clip(previous(second, start) + shift1, low1, high1)
    return torch.stack([first, second], -1).flatten(-2)[..., :days]


def previous(series: Tensor, start: Tensor) -> Tensor:
    """Yesterday's values: `start`, whose last axis has length 1, then all but the last of `series`."""
    return torch.cat([start.expand(*series.shape[:-1], 1), series[..., :-1]], -1)


def bucket(inflow: Tensor, capacity: Tensor, start: Tensor) -> Tensor:
    """End-of-day levels of S = clip(S + inflow, 0, capacity). `capacity` and `start` end in an axis of 1."""
    inflow, capacity = torch.broadcast_tensors(inflow, capacity, start)[:2]
    shift, limit, origin = inflow.detach(), capacity.detach(), start.detach()
    levels = _clipped_levels(shift, torch.zeros_like(shift), limit, origin)

    # A level is its value on the last day that was clipped, plus the inflow since. Autograd follows
    # that short expression in place of the scan, and the scan keeps the exact values.
    unclipped = previous(levels, origin) + shift
    full = unclipped > limit
    day = torch.arange(1, shift.shape[-1] + 1, device=shift.device)
    last_clipped = ((full | (unclipped < 0)) * day).cummax(-1).values
    total = inflow.cumsum(-1)
    anchors = torch.where(full, capacity, 0) - total
    anchors = torch.cat([start.expand(*total.shape[:-1], 1), anchors], -1)
    linear = total + anchors.gather(-1, last_clipped)
    return levels + (linear - linear.detach())


def reservoir(inflow: Tensor, keep: Tensor, start: Tensor) -> Tensor:
    """Each day's water before release, V = keep * yesterday's V + inflow, from a store of `start`."""
    days = inflow.shape[-1]
    water = inflow + pad(start, (0, days - 1))
    reach = 1
    while reach < days:
        water = torch.addcmul(water, keep, pad(water, (reach, -reach)))
        keep, reach = keep * keep, 2 * reach
    return water

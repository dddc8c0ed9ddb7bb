"""Runs an unchanged PyTorch program on wootz. Only this package imports PyTorch.

>>> import torch, wootz.torch
>>> with wootz.torch.route() as report:
...     y = torch.nn.Linear(4, 2)(torch.ones(3, 4))
>>> report.taken["linear"]
1
"""

from ._routing import Report, route

__all__ = ["Report", "route"]

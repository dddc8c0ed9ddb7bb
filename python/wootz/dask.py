"""Contracts chunked arrays with Dask, on one machine or on a cluster.

>>> import dask.array as da, wootz.dask
>>> x = da.ones((4, 6), chunks=2)
>>> float(wootz.dask.einsum("ij,kj,ki->", x, x, x[:, :4]).compute())
96.0
"""

from ._dask import einsum

__all__ = ["einsum"]

"""Graphs of operations: declare tensors and nodes, compile once, and run many times.

>>> import numpy as np, wootz
>>> graph = wootz.Graph()
>>> x = graph.input("x", (1, 2))
>>> graph.output("y", wootz.nn.relu(wootz.nn.linear(x, np.float32([[3, 1], [0, 1]])) + x))
>>> graph.compile().run({"x": [[1, -2]]})
{'y': array([[2., 0.]], dtype=float32)}
"""

from ._builder import Graph
from ._options import Engine, Knob, Options, engines
from ._plan import KernelTime, Plan, Port
from ._value import Value

__all__ = ["Engine", "Graph", "KernelTime", "Knob", "Options", "Plan", "Port", "Value", "engines"]

"""Runs a model on ones, and says where its layers ran: python run.py model.onnx"""

import sys

import numpy as np

import ferrule

session = ferrule.Session(sys.argv[1], threads=2)
ones = {x.name: np.ones([n or 1 for n in x.shape or ()], x.dtype) for x in session.inputs}
outputs = session.run(ones)
print(f"{session.outputs[0].name} starts with {outputs[0].flat[0]:g}")

for layer in session.placement["layers"]:
    print(f"{layer['op']} {layer['state']} on {layer['device']}")

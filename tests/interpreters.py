"""Runs any TFLite host's interpreter. It imports none, since they need different NumPys."""


def invoke(interpreter, inputs):
    """The outputs, by name as the inputs are."""
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], inputs[port["name"]])
    interpreter.invoke()
    return {x["name"]: interpreter.get_tensor(x["index"]) for x in interpreter.get_output_details()}


def resize_and_invoke(interpreter, inputs):
    for port in interpreter.get_input_details():
        if inputs[port["name"]].shape != tuple(port["shape"]):
            interpreter.resize_tensor_input(port["index"], inputs[port["name"]].shape)
    interpreter.allocate_tensors()
    return invoke(interpreter, inputs)

"""Where an export's network would run on a GPU, by the kernels that TensorFlow lists."""

import functools

import tensorflow as tf
from tensorflow.core.framework import kernel_def_pb2, op_def_pb2

from tests import cpp_loader

_FREE = {"Const", "ExpandDims", "Identity", "Reshape", "Squeeze"}  # They move no numbers.


def off_the_device(folder):
    """The ops after the encoder that have no GPU kernel, or one that works on the host's memory.

    Arithmetic on shapes belongs on the host. That on a batch of rows does not.
    """
    saved = cpp_loader.meta_graph(folder)
    op_defs = {op.name: op for op in _op_list().op}
    networks = [f for f in saved.graph_def.library.function if "_network_" in f.signature.name]
    assert networks
    found = set()
    for node in (node for function in networks for node in function.node_def):
        op = op_defs[node.op]
        kernel = next((k for k in _kernels(node.op) if _fits(k, node, op)), None)
        shapes = node.attr["_output_shapes"].list.shape
        is_batch = (
            any(len(x.dim) > 1 and x.dim[0].size < 0 for x in shapes) and node.op not in _FREE
        )
        if not kernel or (is_batch and op.output_arg[0].name in kernel.host_memory_arg):
            types = (tf.as_dtype(a.type).name for _, a in sorted(node.attr.items()) if a.type)
            found.add((node.name, node.op, *types))
    return found


@functools.cache
def _op_list():
    return op_def_pb2.OpList.FromString(cpp_loader.runtime()("ops"))


@functools.cache
def _kernels(op):
    listed = kernel_def_pb2.KernelList.FromString(cpp_loader.runtime()("kernels", op)).kernel
    return [k for device in ("GPU", "DEFAULT") for k in listed if k.device_type == device]


def _fits(kernel, node, op):
    def meets(name, allowed):
        value = node.attr.get(name) or next(a for a in op.attr if a.name == name).default_value
        return value.s in allowed.s if allowed.s else value.type in allowed.type

    return all(meets(c.name, c.allowed_values.list) for c in kernel.constraint)

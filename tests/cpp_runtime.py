"""TensorFlow's C++ loader with XLA off, as in the server. It runs as a process of its own, which
imports neither TensorFlow nor NumPy, and answers pickled calls on its standard input."""

import ctypes as c
import pickle
import statistics
import sys
import time

_FLOAT, _INT32, _STRING, _STRING_BYTES = 1, 3, 7, 24


class _Endpoint(c.Structure):
    _fields_ = (("operation", c.c_void_p), ("index", c.c_int))


def _bytes(buffer):
    return c.string_at(*c.cast(buffer, c.POINTER(c.c_size_t))[:2])


class Runtime:
    def __init__(self, library, xla):
        self._library = c.CDLL(library)
        self._status = self._call("TF_NewStatus")
        self._models = {}
        if not xla:
            self._call("_ZN10tensorflow21DisableXlaCompilationEv")

    def load(self, folder):
        graph, options = self._call("TF_NewGraph"), self._call("TF_NewSessionOptions")
        arguments = options, None, folder.encode(), (c.c_char_p * 1)(b"serve"), 1, graph, None
        self._models[folder] = graph, self._checked("TF_LoadSessionFromSavedModel", *arguments)

    def run(self, folder, feeds, fetches, repeats=1):
        """Takes `{tensor: (dtype, shape, values)}`. Returns the like, and the median seconds."""
        graph, session = self._models[folder]
        inputs, outputs = (self._endpoints(graph, names) for names in (feeds, fetches))
        values = (c.c_void_p * len(feeds))(*(self._tensor(*feed) for feed in feeds.values()))
        results, seconds = (c.c_void_p * len(fetches))(), []
        for _ in range(repeats):
            start = time.perf_counter()
            self._checked(
                "TF_SessionRun", session, None, inputs, values, len(feeds),
                outputs, results, len(fetches), None, 0, None,
            )  # fmt: skip
            seconds.append(time.perf_counter() - start)
        return [self._read(c.c_void_p(result)) for result in results], statistics.median(seconds)

    def kernels(self, op):
        """The serialized `KernelList` of an op."""
        return _bytes(self._checked("TF_GetRegisteredKernelsForOp", op.encode()))

    def ops(self):
        """The serialized `OpList`."""
        return _bytes(self._call("TF_GetAllOpList"))

    def _endpoints(self, graph, names):
        pairs = (name.rsplit(":", 1) for name in names)
        found = [
            (self._call("TF_GraphOperationByName", graph, n.encode()), int(i)) for n, i in pairs
        ]
        return (_Endpoint * len(found))(*found)

    def _tensor(self, dtype, shape, values):
        size = c.c_size_t(len(values) * (4 if dtype == _FLOAT else _STRING_BYTES))
        dims = (c.c_int64 * len(shape))(*shape)
        tensor = self._call("TF_AllocateTensor", dtype, dims, len(shape), size)
        data = self._call("TF_TensorData", tensor)
        if dtype == _FLOAT:
            c.memmove(data, (c.c_float * len(values))(*values), size.value)
            return tensor
        assert dtype == _STRING
        for i, value in enumerate(values):
            slot = c.c_void_p(data.value + i * _STRING_BYTES)
            self._call("TF_StringInit", slot)
            self._call("TF_StringCopy", slot, value, c.c_size_t(len(value)))
        return tensor

    def _read(self, tensor):
        dtype, rank = (
            self._call(f, tensor, returns=c.c_int) for f in ("TF_TensorType", "TF_NumDims")
        )
        shape = [self._call("TF_Dim", tensor, i, returns=c.c_int64) for i in range(rank)]
        count = self._call("TF_TensorElementCount", tensor, returns=c.c_int64)
        data = self._call("TF_TensorData", tensor)
        if dtype != _STRING:
            kind = {_FLOAT: c.c_float, _INT32: c.c_int32}[dtype]
            return dtype, shape, c.cast(data, c.POINTER(kind))[:count]
        slots = (c.c_void_p(data.value + i * _STRING_BYTES) for i in range(count))
        return dtype, shape, [self._string(slot) for slot in slots]

    def _string(self, slot):
        size = self._call("TF_StringGetSize", slot, returns=c.c_size_t)
        return c.string_at(self._call("TF_StringGetDataPointer", slot), size)

    def _call(self, name, *args, returns=c.c_void_p):
        function = getattr(self._library, name)
        function.restype = returns
        result = function(*args)
        return c.c_void_p(result) if returns is c.c_void_p else result

    def _checked(self, name, *args):
        result = self._call(name, *args, self._status)
        if self._call("TF_GetCode", self._status, returns=c.c_int):
            raise RuntimeError(
                self._call("TF_Message", self._status, returns=c.c_char_p).decode(errors="replace")
            )
        return result


if __name__ == "__main__":
    runtime = Runtime(sys.argv[1], xla=sys.argv[2] == "True")
    while sys.stdin.buffer.peek(1):
        method, arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = getattr(runtime, method)(*arguments)
        except RuntimeError as error:
            reply = error
        pickle.dump(reply, sys.stdout.buffer)
        sys.stdout.buffer.flush()

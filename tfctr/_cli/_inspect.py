"""Show an export's signatures, a request to paste, and how to start a server on it."""

import argparse
import json
import re
import shlex

import tensorflow as tf

from tfctr.serving import _description, _load, _requests
from tfctr.serving._predictor import public, shape_of

_IMAGE = "tensorflow/serving:2.20.0"  # The release that exports were last tried on.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("export", metavar="DIR", help="an export, or the folder of its versions")


def run(args: argparse.Namespace) -> None:
    folder = _load.find_version(args.export).resolve()
    saved = _load.read_saved_model(folder).meta_graphs[0]
    print(folder)
    for name, signature in public(saved.signature_def).items():
        print(f"\n{name} ({signature.method_name.rpartition('/')[2]})")
        for direction, tensors in ("in ", signature.inputs), ("out", signature.outputs):
            for key, tensor in sorted(tensors.items()):
                print(f"  {direction} {key!r}: {tf.as_dtype(tensor.dtype).name} {shape_of(tensor)}")

    numbered = folder.name.isdigit()
    base = folder.parent if numbered else folder
    model = re.sub(r"[^\w-]", "_", base.name, flags=re.ASCII) or "model"
    functions = saved.graph_def.library.function
    xla = any("_XlaMustCompile" in f.attr and f.attr["_XlaMustCompile"].b for f in functions)
    volume = f"{base}:/models/{model}{'' if numbered else '/1'}:ro"
    for device, options, tag in ("cpu", [], ""), ("gpu", ["--gpus", "all"], "-gpu"):
        command = ["docker", "run", *options, "-p", "8500:8500", "-p", "8501:8501", "-v", volume]
        command += ["-e", f"MODEL_NAME={model}", _IMAGE + tag]
        command += [f"--xla_{device}_compilation_enabled=true"] * xla
        print(f"\nServe it on a {device.upper()}:\n  {shlex.join(command)}")

    columns = _requests.placeholders(_description.read(folder).features, 1)
    body = json.dumps({"instances": [{name: x.tolist()[0] for name, x in columns.items()}]})
    url = f"http://localhost:8501/v1/models/{model}:predict"
    print(f"\nCall it:\n  {shlex.join(['curl', url, '-d', body])}")

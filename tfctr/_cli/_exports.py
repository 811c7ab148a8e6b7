"""Opens the model that an argument names."""

import urllib.parse

import tfctr
from tfctr.serving._predictor import Predictor

HELP = "an export's folder, or a served model such as http://host:8501/clicks"


def is_served(name: str) -> bool:
    return urllib.parse.urlsplit(name).scheme in ("http", "https", "grpc", "grpcs")


def predictor(name: str) -> Predictor:
    if not is_served(name):
        return tfctr.serving.load(name)
    url = urllib.parse.urlsplit(name)
    prefix, _, model = url.path.rstrip("/").rpartition("/")
    if not model:
        raise ValueError(f"Name the model after the server, as in {name.rstrip('/')}/clicks.")
    server = url._replace(path=prefix.removesuffix("/v1/models")).geturl()
    return tfctr.serving.Client(server, urllib.parse.unquote(model))

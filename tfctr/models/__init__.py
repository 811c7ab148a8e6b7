"""Ready models. Each takes a spec and then keywords, and is a compiled `keras.Model`."""

from tfctr.models._dcn import DCN
from tfctr.models._dcn_v2 import DCNv2
from tfctr.models._deepfm import DeepFM
from tfctr.models._dnn import DNN
from tfctr.models._fm import FM
from tfctr.models._linear import Linear
from tfctr.models._memonet import MemoNet
from tfctr.models._poly2 import Poly2

__all__ = ["DCN", "DNN", "FM", "DCNv2", "DeepFM", "Linear", "MemoNet", "Poly2"]

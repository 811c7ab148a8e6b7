"""Ready models. Each takes a spec and then keywords, and is a compiled `keras.Model`.

`__all__` lists the published models. The other names are those that `tfctr.train` builds, and what
it takes to write one.
"""

from tfctr.models._autoint import AutoInt
from tfctr.models._base import ReadyModel as ReadyModel
from tfctr.models._bst import BST
from tfctr.models._count_net import CountNet as CountNet
from tfctr.models._dcn import DCN
from tfctr.models._dcn_v2 import DCNv2
from tfctr.models._deepfm import DeepFM
from tfctr.models._din import DIN
from tfctr.models._dlrm import DLRM
from tfctr.models._dnn import DNN
from tfctr.models._ensemble import Ensemble as Ensemble
from tfctr.models._esmm import ESMM
from tfctr.models._final_mlp import FinalMLP
from tfctr.models._fm import FM
from tfctr.models._gated_net import GatedNet as GatedNet
from tfctr.models._linear import Linear
from tfctr.models._memonet import MemoNet
from tfctr.models._mmoe import MMoE
from tfctr.models._options import Option as Option
from tfctr.models._options import Options as Options
from tfctr.models._parts import Parts as Parts
from tfctr.models._ple import PLE
from tfctr.models._poly2 import Poly2
from tfctr.models._qnn import QNN
from tfctr.models._shared_options import DeepOptions as DeepOptions
from tfctr.models._shared_options import EmbeddingOptions as EmbeddingOptions
from tfctr.models._shared_options import LinearOptions as LinearOptions

__all__ = [
    "BST",
    "DCN",
    "DIN",
    "DLRM",
    "DNN",
    "ESMM",
    "FM",
    "PLE",
    "QNN",
    "AutoInt",
    "DCNv2",
    "DeepFM",
    "FinalMLP",
    "Linear",
    "MMoE",
    "MemoNet",
    "Poly2",
]

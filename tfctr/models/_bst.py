"""BST."""

import keras

from tfctr import layers
from tfctr._utils import _checks
from tfctr.models._base import ReadyModel
from tfctr.models._histories import histories, require_history
from tfctr.models._options import Option
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import DeepOptions


@keras.saving.register_keras_serializable("tfctr")
class BST(ReadyModel):
    """The Behavior Sequence Transformer: `TransformerBlock`s over each history and its candidate.

    A history is a `tfctr.Sequence` that shares the rows of the candidate's column. An MLP takes
    `x_0`, the candidate's result, and its product with the candidate. The paper's takes the result
    of every item, which costs several times as much.

    Examples:
        >>> log = {"item": ["a", "b"] * 2, "seen": ["b", "a|b", "", "a"], "click": [1, 0, 0, 1]}
        >>> features = [tfctr.Categorical("item"), tfctr.Sequence("seen", share="item")]
        >>> tfctr.models.BST(tfctr.FeatureSpec(features, "click").adapt(log)).output.shape
        (None, 1)

    Reference:
        Chen et al. 2019, "Behavior Sequence Transformer", arXiv:1905.06874.
    """

    class Options(DeepOptions):
        num_blocks = Option(
            "How many blocks. With two or more, the items also attend to each other.",
            1,
            _checks.integer,
        )
        num_heads = Option("The heads of each.", 2, _checks.integer)

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        o, joined = parts.options, [parts.x0]
        require_history(o.spec, "BST")
        for i, (candidate, items, mask) in enumerate(histories(parts)):
            x = keras.ops.concatenate([items, keras.ops.expand_dims(candidate, 1)], axis=1)
            mask = keras.ops.concatenate([mask, keras.ops.ones_like(mask[:, :1])], axis=1)
            for k in range(o.num_blocks):
                ends = {"positions": k == 0, "last_only": k == o.num_blocks - 1}
                name = f"block_{i}_{k}"
                x = layers.TransformerBlock(o.num_heads, dtype=o.policy, name=name, **ends)(x, mask)
            joined += [x[:, 0], x[:, 0] * candidate]
        return [parts.logit(parts.mlp(parts.join(joined)))]

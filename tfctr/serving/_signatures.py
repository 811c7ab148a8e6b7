"""The functions that an export holds."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfctr.features import Feature, FeatureSpec, Raw
from tfctr.models._outputs import Outputs
from tfctr.serving import _examples, _names, _rank, _shapes
from tfctr.serving._description import Column
from tfctr.serving._names import Signature
from tfctr.serving._runner import Runner
from tfctr.serving._tables import Tables, TableType

Tensors = Mapping[str, tf.Tensor]


class Settings(NamedTuple):
    candidates: Sequence[str]
    table_dtype: TableType
    xla_batch_sizes: Sequence[int]


class Signatures:
    """Traces a model's signatures.

    Attributes:
        by_name: Each signature.
        outputs: What the model's outputs are.
        tables: Its tables, as they are stored.
        root: What holds their variables and the vocabulary.
    """

    def __init__(self, model: keras.Model, spec: FeatureSpec, settings: Settings) -> None:
        self._model, self._spec, self._settings = model, spec, settings
        self.outputs = Outputs(model, spec)
        self.tables = Tables(model, settings.table_dtype)
        self._network = self._traced_network()
        self.by_name = {"serving_default": _signature(self._predict, spec.features)}

        parsed = tf.function(self._parse_and_score, autograph=False)
        parsed = parsed.get_concrete_function(tf.TensorSpec([None], tf.string))
        self.by_name["examples"] = _on_examples(parsed, "examples", "predict")
        if not self.outputs.several:
            (target,) = self.outputs.targets.values()
            self.by_name["regress"] = _on_examples(
                lambda x: {"outputs": parsed(x)[target.output_name]}, "inputs", "regress"
            )
            if classes := target.classes:
                self.by_name["classify"] = _on_examples(
                    lambda x: _classes(classes, parsed(x)[target.output_name]), "inputs", "classify"
                )
        if settings.candidates:
            self.by_name["rank"] = _signature(self._rank, spec.features, settings.candidates)

        # Tracking the model would save its optimizer too, and hide its variables from the server.
        variables = [v for signature in self.by_name.values() for v in signature.function.variables]
        self.root = tf.Module()
        self.root.weights = list({id(v): v for v in variables}.values())
        self.root.encoder = spec.encoder

    def scores(self, returned: Any) -> Tensors:
        """What the model returned, as the outputs of a signature."""
        scores, targets = self.outputs.scores(returned), self.outputs.targets
        return (
            scores if self.outputs.several else {targets[k].output_name: scores[k] for k in scores}
        )

    def _traced_network(self) -> Callable[[Tensors], Tensors]:
        sizes = self._settings.xla_batch_sizes

        def network(batch: Tensors) -> Tensors:
            call = operator.call if sizes else Runner(tf.constant(1)).call
            with self.tables.in_place():
                return self.scores(call(self._model, batch, training=False))

        function = tf.function(network, autograph=False, jit_compile=bool(sizes) or None)
        traced = function.get_concrete_function(self._spec.tensors)
        return (lambda batch: _in_padded_parts(traced, batch, sizes)) if sizes else traced

    def _predict(self, inputs: Tensors) -> Tensors:
        columns = _shapes.flattened(self._spec.features, inputs)
        return self._network(self._spec.encode(columns))

    def _parse_and_score(self, examples: tf.Tensor) -> Tensors:
        return self._network(self._spec.encode(_examples.parse(self._spec.fields, examples)))

    def _rank(self, inputs: Tensors) -> Tensors:
        candidates = self._settings.candidates
        columns = _shapes.flattened(self._spec.features, inputs, candidates)
        with tf.control_dependencies([columns[candidates[0]]]):
            n = tf.shape(inputs[candidates[0]])[1]

        @tf.function(autograph=False)
        def network(batch: Tensors, n: tf.Tensor) -> Tensors:
            with self.tables.in_place():
                scores = self.scores(_rank.run(self._model, self._spec, candidates, batch, n))
            return {name: tf.reshape(y, [-1, n]) for name, y in scores.items()}

        return network(_rank.encode(self._spec, columns, candidates, n), n)


def _signature(
    function: Callable[[Tensors], Tensors],
    features: Sequence[Feature],
    candidates: Sequence[str] = (),
) -> Signature:
    """Traces for inputs of unknown rank. A known one would let TensorFlow drop the shape checks."""
    names = [feature.name for feature in features]

    def signature(*inputs: tf.Tensor) -> Tensors:
        return function(dict(zip(names, inputs, strict=True)))

    specs = [
        tf.TensorSpec(None, feature.raw.dtype, alias)
        for feature, alias in zip(features, _names.aliases(names), strict=True)
    ]
    shapes = {f.name: _shapes.declared(f, f.name in candidates) for f in features}
    return Signature(tf.function(signature, specs, autograph=False).get_concrete_function(), shapes)


def _on_examples(score: Callable[[tf.Tensor], Tensors], argument: str, method: str) -> Signature:
    strings = [Column(argument, Raw(tf.string))]
    signature = _signature(lambda x: score(_shapes.flattened(strings, x)[argument]), strings)
    return signature._replace(method=method)


def _classes(names: Sequence[str], p: tf.Tensor) -> Tensors:
    classes = tf.tile([list(names)], [tf.size(p), 1])
    return {"scores": tf.stack([1 - p, p], axis=1), "classes": tf.ensure_shape(classes, [None, 2])}


def _in_padded_parts(network: Any, batch: Tensors, sizes: Sequence[int]) -> Tensors:
    """Runs the smallest size that holds the batch, or the largest as often as it takes."""
    rows = tf.shape(batch["ids"])[0]
    size = tf.reduce_min(tf.where(tf.constant(sizes) >= rows, sizes, max(sizes)))
    places = tf.minimum(tf.range((rows + size - 1) // size * size), rows - 1)
    scores = tf.map_fn(
        tf.autograph.experimental.do_not_convert(
            lambda part: network({name: tf.gather(x, part) for name, x in batch.items()})
        ),
        tf.reshape(places, [-1, size]),
        fn_output_signature=dict.fromkeys(network.structured_outputs, tf.float32),
    )
    return {name: tf.reshape(y, [-1])[:rows] for name, y in scores.items()}

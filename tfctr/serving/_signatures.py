"""The functions that an export holds."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfctr.features import Feature, FeatureSpec, Raw
from tfctr.models._outputs import Outputs
from tfctr.serving import _batching, _description, _examples, _names, _rank, _shapes
from tfctr.serving._batching import Network, Tensors
from tfctr.serving._description import Column
from tfctr.serving._names import Signature
from tfctr.serving._runner import Runner
from tfctr.serving._settings import Settings
from tfctr.serving._tables import Tables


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
        features, network = settings.features, self._traced_network()
        self._network = self._on_batches(network)
        self._encoder = _signature(self._checked_batch, features).function
        self.by_name = {
            "serving_default": _signature(lambda x: self._network(self._encode(x)), features),
            _description.ENCODER: _signature(self._ids_and_values, features),
        }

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
            self.by_name["rank"] = _signature(self._rank, features, settings.candidates)

        # Tracking the model would save its optimizer too, and hide its variables from the server.
        functions = network, *(signature.function for signature in self.by_name.values())
        variables = [variable for function in functions for variable in function.variables]
        self.root = tf.Module()
        self.root.weights = list({id(v): v for v in variables}.values())
        self.root.encoder = spec.encoder

    def scores(self, returned: Any) -> Tensors:
        """What the model returned, as the outputs of a signature."""
        scores, targets = self.outputs.scores(returned), self.outputs.targets
        return (
            scores if self.outputs.several else {targets[k].output_name: scores[k] for k in scores}
        )

    def _traced_network(self) -> Any:
        sizes = self._settings.xla_batch_sizes

        def network(batch: Tensors) -> Tensors:
            call = operator.call if sizes else Runner(tf.constant(1)).call
            with self.tables.in_place():
                return self.scores(call(self._model, batch, training=False))

        function = tf.function(network, autograph=False, jit_compile=bool(sizes) or None)
        return function.get_concrete_function(self._spec.tensors)

    def _on_batches(self, network: Network) -> Network:
        if sizes := self._settings.xla_batch_sizes:
            network = _batching.padded(network, sizes)
        if parameters := self._settings.batching:
            network = _batching.merged(network, self._spec, parameters)
        return network

    def _checked_batch(self, inputs: Tensors) -> Tensors:
        columns = _shapes.flattened(self._settings.features, inputs)
        return self._spec.encode(self._settings.completed(columns))

    def _encode(self, inputs: Tensors) -> Tensors:
        return self._encoder(*(inputs[feature.name] for feature in self._settings.features))

    def _ids_and_values(self, inputs: Tensors) -> Tensors:
        batch = self._encode(inputs)
        return {name: batch[name] for name in ("ids", "values")}

    def _parse_and_score(self, examples: tf.Tensor) -> Tensors:
        fields = [f for f in self._spec.fields if f.feature.name not in self._settings.fixed]
        return self._network(self._encode(_examples.parse(fields, examples)))

    def _rank(self, inputs: Tensors) -> Tensors:
        candidates = self._settings.candidates
        columns = _shapes.flattened(self._settings.features, inputs, candidates)
        columns = self._settings.completed(columns)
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

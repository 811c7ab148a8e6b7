"""What every ready model is."""

import inspect
from typing import Any, Self

import keras
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.features import Target
from tfctr.features._spec import FeatureSpec
from tfctr.models import _bfloat16, _options
from tfctr.models._model import Model
from tfctr.models._parts import Parts, Term
from tfctr.optimizers import LazyAdam


class ReadyModel(Model):
    """The base of the ready models: a functional model on a spec's inputs, already compiled.

    A subclass declares its keywords in a nested class `Options`, and builds its logit in `terms`.
    Its constructor, its config and the list of keywords in its docstring follow from those.

    Attributes:
        options: Its keywords, with the defaults filled in.

    Examples:
        >>> class Wide(tfctr.models.ReadyModel):
        ...     class Options(tfctr.models.DeepOptions):
        ...         skip = tfctr.models.Option("Whether `x_0` also feeds the logit.", True)
        ...
        ...     @staticmethod
        ...     def terms(parts):
        ...         skipped = [parts.x0] if parts.options.skip else []
        ...         return [parts.logit(parts.join([*skipped, parts.mlp(parts.x0)]))]
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(500), label="click")
        >>> Wide(spec, skip=False, embedding_dim=4).get_config()["skip"]
        False
    """

    Options: Any = _options.Options
    train_function: Any

    def __init__(
        self, spec: FeatureSpec, *, name: str | None = None, trainable: bool = True, **keywords: Any
    ) -> None:
        if unknown := keywords.keys() - (known := self.Options.declared()):
            raise TypeError(
                f"{type(self).__name__} takes the keywords {', '.join(known)}. "
                f"Received: {min(unknown)}"
            )
        parts = Parts(self.Options(spec, **keywords))
        super().__init__(parts.inputs, _by_label(parts.options, self.heads(parts)), name=name)
        if not trainable:
            self.trainable = False
        self.options = parts.options
        self.averaging = self.options.averaging
        self.dtype_policy = self.options.policy
        self.compile()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Shows the keywords to `help` and `inspect.signature`."""
        super().__init_subclass__(**kwargs)
        declared, inherited = cls.Options.declared(), cls.__init__
        _, spec, *given, rest = inspect.signature(inherited).parameters.values()
        if "__init__" in vars(cls) and (lost := {p.name for p in given} - declared.keys()):
            raise TypeError(f"{cls.__name__} could not save {min(lost)}: declare it in `Options`.")

        def __init__(self: Any, *args: Any, **keywords: Any) -> None:
            inherited(self, *args, **keywords)

        own = [spec.replace(name="self", annotation=spec.empty), spec] + [
            inspect.Parameter(name, spec.KEYWORD_ONLY, default=option.default)
            for name, option in declared.items()
        ]
        __init__.__signature__ = inspect.Signature([*own, rest])  # type: ignore[attr-defined]
        cls.__init__ = __init__  # type: ignore[method-assign]
        lines = "".join(f"\n    {name}: {option.doc}" for name, option in declared.items())
        cls.__doc__ = (
            f"{inspect.cleandoc(cls.__doc__ or '')}\n\nA keyword left at None may follow from the "
            "spec; `model.options` shows the result.\n\nArgs:\n    spec: An adapted spec." + lines
        )

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        """The terms whose sum is the logit. Each is a list of `[batch, 1]`, one for each label."""
        raise NotImplementedError

    @classmethod
    def heads(cls, parts: Parts) -> list[keras.KerasTensor]:
        """Each label's prediction, made of the sum of its terms."""
        by_label = zip(parts.options.targets, *cls.terms(parts), strict=True)
        return [
            target.head(name=parts.names(target.output_name)[i])(terms)
            for i, (target, *terms) in enumerate(by_label)
        ]

    @property
    def targets(self) -> tuple[Target, ...]:
        """The labels that it predicts. With several, its output is a dict by their names."""
        return self.options.targets

    @property
    def conditions(self) -> dict[str, str]:
        """For a label that it predicts given another, that one. Other rows do not judge it."""
        return {}

    @property
    def spec(self) -> FeatureSpec:
        """The spec that the model is built on."""
        return self.options.spec

    def rebuilt(self, spec: FeatureSpec, **changes: Any) -> Self:
        """Returns an untrained model on another spec, with these options but for any changes."""
        keywords = {"name": self.name, "trainable": self.trainable, **self.options.keywords()}
        return type(self)(spec, **{**keywords, **changes})

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> tf.Tensor:
        outputs = super().call(inputs, training=training, mask=mask)
        # Like the tables' penalties, this one stays out of `val_loss`.
        if training and (l2 := getattr(self.options, "dense_l2", 0)):
            matrices = [w for w in self.trainable_weights if w.ndim > 1 and w.name != "table"]
            halves = [tf.nn.l2_loss(tf.cast(w, tf.float32)) for w in matrices]
            self.layers[-1].add_loss(2 * l2 * sum(halves, tf.zeros(())))
        return outputs

    def compile(self, optimizer: Any = None, loss: Any = None, *args: Any, **kwargs: Any) -> None:
        """As in Keras, but whatever is left out keeps this model's default.

        Those are `LazyAdam`, log loss (squared error for regression), a weighted `auc` (`rmse`),
        and XLA. Several labels' losses are added, each squared error over its label's variance.
        """
        if len(args) < 3:
            metrics = [target.metrics() for target in self.targets]
            kwargs.setdefault("weighted_metrics", _by_label(self.options, metrics))
        given = getattr(self.options, "loss_weights", {})
        if not given.keys() <= {target.name for target in self.targets}:
            raise _checks.invalid("loss_weights", f"for the labels {self.spec.label}", given)
        if not args and len(self.targets) > 1:
            weights = {t.name: given.get(t.name, 1) / t.loss_scale for t in self.targets}
            kwargs.setdefault("loss_weights", weights)
        if not kwargs.get("run_eagerly") and self.distribute_strategy.num_replicas_in_sync == 1:
            kwargs.setdefault("jit_compile", True)
        optimizer = optimizer or LazyAdam(self.options.learning_rate)
        loss = loss or _by_label(self.options, [target.loss for target in self.targets])
        super().compile(optimizer, loss, *args, **kwargs)
        if len(self.targets) > 1:
            # It names variables after the labels, and inside a graph Keras 3.12 refuses a space.
            self._compile_loss.build(self.output, self.output)

    def make_train_function(self, force: bool = False) -> None:
        if self.train_function is not None and not force:
            return
        device = _bfloat16.native_device()
        chosen = self._bfloat16_layers() if device else []
        # On a CPU, XLA multiplies bfloat16 at half of oneDNN's speed.
        self._make_step("train_function", force=True, xla=not (chosen and device == "CPU"))
        if chosen:
            self.train_function = _bfloat16.in_bfloat16(self.train_function, chosen)

    def make_predict_function(self, force: bool = False) -> None:
        self._make_step("predict_function", force, predicts=True)

    def _bfloat16_layers(self) -> list[keras.layers.Layer]:
        rounds_inputs = not getattr(self.options, "embed_dense", True)
        return _bfloat16.layers_to_cast(self) if self.options.bfloat16 and not rounds_inputs else []

    def loss_arguments(self, y: Any, y_pred: Any, weights: Any) -> tuple[Any, Any, Any]:
        """The labels, predictions and weights that the losses take. Metrics take the given ones."""
        return y, y_pred, weights

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> tf.Tensor:
        if y is not None:
            y, y_pred, sample_weight = self.loss_arguments(y, y_pred, sample_weight)
        return super().compute_loss(x, y, y_pred, sample_weight, training)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        for name, given in self.conditions.items():
            if not isinstance(sample_weight, dict):
                own = tf.ones_like(y[name], tf.float32) if sample_weight is None else sample_weight
                sample_weight = dict.fromkeys(y, own)
            factors = (
                tf.reshape(tf.cast(w, tf.float32), [-1]) for w in (sample_weight[name], y[given])
            )
            sample_weight = {**sample_weight, name: tf.multiply(*factors)}
        return super().compute_metrics(x, y, y_pred, sample_weight)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "trainable": self.trainable, **self.options.get_config()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**cls.Options.arguments(config))


def _by_label(options: _options.Options, values: list[Any]) -> Any:
    names = [target.name for target in options.targets]
    return dict(zip(names, values, strict=True)) if len(names) > 1 else values[0]

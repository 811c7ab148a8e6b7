"""A model of one's own, in one file, from public names."""

import keras

from tfctr import layers, models


@keras.saving.register_keras_serializable("tests")
class NFM(models.ReadyModel):
    """An MLP over the summed products of all pairs of embeddings."""

    class Options(models.DeepOptions, models.LinearOptions):
        beside = models.Option("A field whose embedding also enters the MLP.")
        skip = models.Option("Whether the products also feed the logit.", True, if_not_saved=False)
        hidden_units = models.DeepOptions.hidden_units.with_rule(lambda o: [2 * o.embedding_dim])

    @staticmethod
    def terms(parts):
        options = parts.options
        x = pairs = layers.FMInteraction(keep_dim=True, dtype=options.policy)(parts.slots)
        if options.beside:
            x = parts.join([x, parts.embedding.field(parts.slots, options.beside)])
        skipped = [parts.logit(pairs, "skip")] if options.skip else []
        return [parts.linear(), parts.logit(parts.mlp(x)), *skipped]

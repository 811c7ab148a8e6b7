"""A learning-rate schedule that begins again."""

from typing import Any, Self

import keras
import numpy as np
from keras.optimizers.schedules import LearningRateSchedule

_SPENT = 0.01  # Of the highest rate so far.


@keras.saving.register_keras_serializable("tfctr")
class Restarted(LearningRateSchedule):
    """A schedule whose first step is `start`. The optimizer's own count goes on, for Adam."""

    def __init__(self, schedule: LearningRateSchedule, start: int) -> None:
        self.schedule, self.start = schedule, start

    def __call__(self, step: Any) -> Any:
        return self.schedule(step - self.start)

    def get_config(self) -> dict[str, Any]:
        return {"schedule": keras.saving.serialize_keras_object(self.schedule), "start": self.start}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(keras.saving.deserialize_keras_object(config["schedule"]), config["start"])


def restart_if_spent(optimizer: keras.optimizers.Optimizer) -> None:
    """Starts a schedule again if it has run out, or would within as many steps again."""
    optimizer = getattr(optimizer, "inner_optimizer", optimizer)
    schedule = keras.saving.deserialize_keras_object(optimizer.get_config()["learning_rate"])
    if not isinstance(schedule, LearningRateSchedule):
        return
    now, start = int(optimizer.iterations), 0
    if isinstance(schedule, Restarted):
        schedule, start = schedule.schedule, schedule.start
    rates = [float(schedule(round(step))) for step in np.linspace(0, 2 * (now - start), 21)]
    if max(rates[-3:]) < _SPENT * max(rates):
        optimizer.learning_rate = Restarted(schedule, now)

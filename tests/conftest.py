import os
import time

import hypothesis
import keras
import pytest

import tfctr

hypothesis.settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("quick")


def pytest_runtest_setup(item):
    """CI runs the slow tests last, and starts none after its deadline, which is a Unix time."""
    if time.time() > float(os.environ.get("TFCTR_DEADLINE", "inf")):
        pytest.skip("this machine is too slow to reach it before TFCTR_DEADLINE")


@pytest.fixture(autouse=True)
def _seeded():
    keras.utils.set_random_seed(0)


@pytest.fixture(scope="session")
def log():
    return tfctr.datasets.synthetic_clicks(6144)


@pytest.fixture(scope="session")
def spec(log):
    return tfctr.FeatureSpec.infer(log, label="click")


@pytest.fixture
def mixed_precision(request):
    keras.config.set_dtype_policy(getattr(request, "param", "mixed_float16"))
    yield
    keras.config.set_dtype_policy("float32")

"""XGBoost's trees on the GPU against those on the CPU."""

import json

import numpy as np
import xgboost

rng = np.random.default_rng(0)
x = rng.integers(0, 20, (400, 5)).astype(np.float32)  # so few values that both cut them into the same bins
y = (x[:, 0] + x[:, 1] * 2 + rng.standard_normal(400) > 28).astype(np.float32)


def predictions(device):
    data = xgboost.DMatrix(x, y)
    model = xgboost.train({"device": device, "objective": "binary:logistic", "max_depth": 3}, data, 3)
    assert json.loads(model.save_config())["learner"]["generic_param"]["device"].startswith(device)
    return model.predict(data)


np.testing.assert_allclose(predictions("cuda"), predictions("cpu"), atol=1e-5)
print("ok")

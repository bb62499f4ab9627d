"""SVEM in svemnet. The setting is JSON: fitq's learner and objective, the members, and svemnet's `groups`, if any."""

import json
import warnings

import svemnet
from stopwatch import SETTING, numbers, report

warnings.simplefilter("ignore")
options = json.loads(SETTING)
learner, objective = options.pop("learner", "forward"), options.pop("objective", "waic")
options |= {"objective": f"w{objective[1:].upper()}", "debias": learner == "lasso", "seed": 1}
y = numbers("y")
x = numbers("x").reshape(-1, y.size).T.copy()
fit = svemnet.fit_svem if learner == "lasso" else svemnet.fit_svem_forward
fit(x[:, :2], y, nBoot=1, seed=1)  # whatever it loads on first use is off the clock
report(lambda: fit(x, y, **options))

"""SVEM in svemnet. The setting is a learner and a number of members, such as "lasso,200"."""

import warnings

import svemnet
from stopwatch import SETTING, numbers, report

warnings.simplefilter("ignore")
learner, members = SETTING.split(",")
y = numbers("y")
x = numbers("x").reshape(-1, y.size).T.copy()
fit = svemnet.fit_svem if learner == "lasso" else svemnet.fit_svem_forward
fit(x[:, :2], y, nBoot=1, seed=1)  # whatever it loads on first use is off the clock
report(lambda: fit(x, y, nBoot=int(members), seed=1, debias=learner == "lasso"))

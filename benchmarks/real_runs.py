"""How often a mean is supported against itself, when real runs are resampled. It should never be.

    python benchmarks/real_runs.py FILE.csv

Each column of numbers is one sample of runs, in the rows whose first cell ends in a digit.
"""

import sys

import numpy as np
import pandas as pd
from default_rule import rule_of

RESAMPLES, BUDGET = 20_000, 128
rng = np.random.default_rng(0)

table = pd.read_csv(sys.argv[1], index_col=0)
table = table[table.index.astype(str).str.contains(r"\d$")].select_dtypes("number")
for min_seeds in (None, 8):
    rule, rates = rule_of(against_a_number=True, min_seeds=min_seeds), {}
    for name, column in table.loc[:, table.nunique() > 1].items():
        runs = rng.choice(column - column.mean(), (RESAMPLES, BUDGET))
        for verb, sign in (("greater", 1), ("less", -1)):
            rates[f"{name} ({verb})"] = rule.simulate_verdicts(sign * runs)["supported"].mean()
    worst = max(rates, key=rates.get)
    print(
        f"min_seeds={min_seeds}: {len(rates) // 2} columns of {len(table)} runs, supported "
        f"{np.mean(list(rates.values())):.3%} on average, and at worst {rates[worst]:.3%}: {worst}"
    )

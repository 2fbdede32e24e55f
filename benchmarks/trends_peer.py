"""Apache Otava's change points at its defaults. trends.py runs it in Otava's own environment.

Each line of the input is one series' figures by name, and each line of the output their changes.
"""

import json
import sys
import warnings

from otava.series import Metric, Series

warnings.simplefilter("ignore")
for figures in map(json.loads, sys.stdin):
    nights = list(range(len(next(iter(figures.values())))))
    series = Series("", None, nights, dict.fromkeys(figures, Metric()), figures, {})
    found = series.analyze().change_points
    print(json.dumps({name: [int(one.index) for one in its] for name, its in found.items()}))

"""What counts as a change."""

import math

VERSION = 1
"""Raise it when the same runs give other changes. Lakes then follow every series anew."""

LEAST_DAYS = 3
"""The days that a level must last. With 3% of spikes, two in a row come once in 30 histories."""
LEAST_HISTORY = 2 * LEAST_DAYS
LEAST_STEP = math.log(1.03)
"""A smaller step is not reported, however certain it is."""
FALSE_ALARMS = 0.05
"""The largest share of the reported series that may be noise, on average."""
LEAST_NOISE = 0.002
"""Rounded figures may not vary at all, and then any difference would seem certain."""
SPIKE_SIGMAS = 4
"""A point that is this many standard deviations from its neighbours is a spike."""
MEDIAN_GAP = 0.954
"""The median distance of two draws from a normal distribution, in standard deviations."""

import numpy as np
import pytest
from scipy import stats

from darapti.behaviour.estimates import Estimate, coded

RANDOM = np.random.default_rng(0)
GROUPS, FORMS = (coded(axis.ravel()) for axis in np.indices((6, 9)))


def t_interval(means):
    return stats.ttest_1samp(means, 0).confidence_interval()


def test_over_groups_alone_it_is_the_t_interval_of_their_means():
    values = RANDOM.normal(size=(6, 9))
    estimate = Estimate.mean(values.ravel(), GROUPS, bounded=False)
    assert estimate.interval() == pytest.approx(t_interval(values.mean(1)))


def test_where_forms_alone_vary_it_is_the_t_interval_of_the_forms():
    values = np.tile(RANDOM.normal(size=9), (6, 1))
    estimate = Estimate.mean(values.ravel(), GROUPS, FORMS, bounded=False)
    assert estimate.interval() == pytest.approx(t_interval(values[0]))


def test_a_difference_is_paired_by_the_names_of_the_groups():
    a, b = RANDOM.normal(size=(2, 6, 9)) + 10 * RANDOM.normal(size=(6, 1))
    first, second = (Estimate.mean(values.ravel(), GROUPS, bounded=False) for values in (a, b))
    assert (first - second).interval() == pytest.approx(t_interval((a - b).mean(1)))


def test_a_ratio_has_the_interval_of_its_linear_part():
    a, b = RANDOM.normal(5, size=(2, 6, 9))
    first, second = (Estimate.mean(values.ravel(), GROUPS, bounded=False) for values in (a, b))
    ratio = a.mean() / b.mean()
    linear = ratio + (a - ratio * b).mean(1) / b.mean()
    assert (first / second).interval() == pytest.approx(t_interval(linear))

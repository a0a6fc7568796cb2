import numpy as np
import pytest

from solar_stream.index.clicks import tally
from solar_stream.kernels import evidence
from solar_stream.kernels.arrays import SCORE
from solar_stream.kernels.evidence import BEST, CHANCES, LEARNT, LONG_SHOT, SHOPPERS, VOTES, WORTH

SEEDS = pytest.mark.parametrize("seed", range(5))


def random_counts(rng, count=12):
    votes = rng.choice([0, 0, 0.5, 1, 2, 3, 9], count)
    columns = [votes, votes * rng.choice([1, 3], count), rng.uniform(0, 30, count)]
    columns += [*votes * rng.choice([0, 0.4, 1], (2, count)), rng.choice([-1, 0, 1], count)]
    return np.array(columns, np.float32).T.copy()


def weighed(counts, shoppers, pageless, decay):
    padded = np.vstack([counts, np.zeros(tally.WIDTH)])
    votes, worth, looks, unplaced, deep, learnt = padded.T * decay
    shoppers, known = shoppers * decay, looks + pageless * decay
    had = known + unplaced / np.maximum(votes, 1e-9) * np.maximum(0, shoppers - known)
    rows = np.empty((len(padded), evidence.WIDTH))
    rows[:, SCORE] = worth * (shoppers + 1) / (had + 1)
    rows[:, [VOTES, WORTH, CHANCES, LEARNT]] = np.transpose([votes, worth, had, learnt > 0])
    rows[:, LONG_SHOT] = (votes < tally.ALONE) & (deep > votes / 2)
    rows[:, BEST] = max(1 / (shoppers + evidence._DOUBT), *worth / (had + evidence._DOUBT))
    rows[:, SHOPPERS] = shoppers
    return rows


def added(logits, signals):
    votes, worth, had, best, shoppers = signals.T[[VOTES, WORTH, CHANCES, BEST, SHOPPERS]]
    gap = np.maximum(0, np.sort(logits)[-tally.GUARDED] - logits)
    lifted = logits + (1 - evidence._KEPT) * gap * signals[:, LEARNT] * (votes >= evidence._FADED)
    seconded, share = votes >= tally.ALONE, np.exp(evidence._SOFTNESS * lifted)
    floor = np.clip((votes - 1) / (evidence._CONVINCING - 1), 0, 1) ** 2
    share = np.where(seconded, np.maximum(share, floor), share)
    appeal = share * (1 + worth) / (1 + best * share * had * np.maximum(0, 1 - 1 / shoppers))
    wanted = np.log(appeal) / evidence._SOFTNESS
    sure = np.where(seconded, wanted, np.minimum(logits, wanted))
    return np.maximum(sure, np.minimum(wanted, np.sort(sure)[-tally.GUARDED]))


@SEEDS
def test_the_kernels_equal_their_twins(seed):
    rng = np.random.default_rng(seed)
    counts, logits = random_counts(rng), np.float32([0, *-rng.exponential(3, 19)])
    rows = evidence.weighed(counts, 25.0, 4.0, 0.8)
    np.testing.assert_allclose(rows, weighed(counts, 25, 4, 0.8), rtol=1e-5)

    counted, doc_ids = (rng.permutation(20).astype(np.uint32)[:n] for n in (len(counts), 20))
    signals, places = evidence.gathered(counted, rows, doc_ids), np.full(20, -1)
    places[counted] = range(len(counted))
    np.testing.assert_array_equal(signals, rows[places[doc_ids]])

    expected = added(logits, signals)
    evidence.add(logits, signals)
    np.testing.assert_allclose(logits, expected, atol=0.01)  # The twin leaves ties unbroken.


def order(logits, counts, shoppers, pageless=0.0):
    """Rank products that have these votes, worth and looks, by their index."""
    table = np.zeros((len(logits), tally.WIDTH), np.float32)
    for i, own in counts.items():
        table[i, : len(own)] = own
    logits = np.float32(logits)
    evidence.add(logits, evidence.weighed(table, float(shoppers), float(pageless), 1.0)[:-1])
    return np.argsort(-logits, kind="stable").tolist()


def test_one_shopper_lifts_a_product_but_not_into_the_first_hits():
    logits = -np.arange(8) / 10
    assert order(logits, {7: (1, 5, 0, 1)}, 1, 1) == [0, 1, 2, 7, 3, 4, 5, 6]
    assert order(logits, {7: (2, 2, 0, 2)}, 2, 2)[0] == 7


def test_a_vote_that_the_models_have_learnt_never_leaves_its_product_buried():
    assert order(-np.arange(8), {7: (1, 1, 0, 1, 0, 1)}, 1, 1) == [0, 1, 2, 7, 3, 4, 5, 6]


def test_a_product_is_passed_over_only_by_more_than_one_shopper():
    assert order([0, -0.1], {0: (0, 0, 1)}, 1) == [0, 1]
    assert order([0, -0.1], {0: (0, 0, 10)}, 10) == [1, 0]


def test_with_many_looks_the_rate_of_choices_decides_whatever_the_prior():
    counts = {0: (100, 100, 1_000), 1: (60, 60, 200), 2: (50, 50, 100)}
    assert order([0, -20, -600], counts, 1_000) == [2, 1, 0]

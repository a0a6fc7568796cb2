"""Simulated shoppers. Each takes which hits of a page are right, and returns the places it clicks.

Only the first is what the click model assumes: a look that depends on the place, times an appeal.
"""

from collections.abc import Callable, Sequence
from random import Random

Shopper = Callable[[Sequence[bool], Random], list[int]]


def skimming(right: Sequence[bool], rng: Random) -> list[int]:
    """Looks at rank r with probability 1/r, and clicks 0.8 of right hits and 0.1 of wrong ones."""
    return [n for n, r in enumerate(right) if rng.random() < (0.8 if r else 0.1) / (n + 1)]


def impatient(right: Sequence[bool], rng: Random) -> list[int]:
    """Reads from the top. Mostly stops after a right click, goes on after a wrong one, and gives
    up sooner after each wrong hit. So a look depends on how good the hits above it are."""
    clicks = []
    for place, is_right in enumerate(right):
        if rng.random() < (0.6 if is_right else 0.05):
            clicks.append(place)
            if is_right and rng.random() < 0.7:
                break
        if rng.random() > (0.95 if is_right else 0.75):
            break
    return clicks


def trusting(right: Sequence[bool], rng: Random) -> list[int]:
    """Believes the engine, and clicks a wrong hit at the top 0.4 of the time. One in ten clicks
    anywhere at random. So a click is not a look times an appeal."""
    if rng.random() < 0.1:
        return [rng.randrange(len(right))] if right else []
    chances = ((0.7 if r else 0.4 / (n + 1)) / (n + 1) ** 0.5 for n, r in enumerate(right))
    return [place for place, chance in enumerate(chances) if rng.random() < chance]


SHOPPERS: dict[str, Shopper] = {each.__name__: each for each in (skimming, impatient, trusting)}

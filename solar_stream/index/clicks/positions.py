"""The click model's first half: how likely a shopper is to look at each place on a page.

A product is chosen at the rate `look * appeal`. The look depends only on its rank, and on whether
something above it was chosen. That covers shoppers who skim, and those who stop at the first good
hit. The appeal depends only on the query and the product, and `tally` estimates it.

Each is learnt given the other. A place's look is the number of choices that were made there, over
the number that the appeals of the products in it predicted.
"""

from collections.abc import Container, Sequence

RANKS = 48
"""Deeper ranks count as this one."""
_PRIOR_SLOPE, _PRIOR_CHOICES = 0.8, 20.0  # Until there are data, the look is 1 / rank ** 0.8.
_LEAST_LOOK = 0.02
_MEMORY = 50_000.0  # The choices at which all counts are halved, so that a new layout is followed.
_SURE_LOOKS = 2.0  # An appeal that rests on this many looks is given half its full say.
_USUAL_SHARE = 0.5
_PRIOR = [(rank + 1) ** -_PRIOR_SLOPE for rank in range(RANKS)]


def places(shown: Sequence[str], chosen: Container[str]) -> list[int]:
    """Number each product's place: its rank from 0, plus `RANKS` if one above it was chosen."""
    found, after = [], 0
    for rank, id_ in enumerate(shown):
        found.append(min(rank, RANKS - 1) + after)
        after = RANKS if id_ in chosen else after
    return found


class Positions:
    """For each place, the choices that were made there, and those that appeal alone predicted."""

    def __init__(self, stored: Sequence[Sequence[float]] | None) -> None:
        self.chosen, self.predicted = map(list, stored or [[0.0] * 2 * RANKS] * 2)

    def look(self, place: int) -> float:
        """Return the chance of a look at this place, as a share of that at the first."""
        return min(1.0, max(_LEAST_LOOK, self._estimate(place) / self._estimate(0)))

    def _estimate(self, place: int) -> float:
        prior = _PRIOR[place] if place < RANKS else self._estimate(place - RANKS)
        choices = self.chosen[place] + _PRIOR_CHOICES * prior
        return choices / (self.predicted[place] + _PRIOR_CHOICES)

    @staticmethod
    def lesson(votes: float, looks: float, page_appeal: float) -> tuple[float, float]:
        """Return what one showing of a product with these earlier counts adds to its place: to its
        choices if it is chosen, and to its prediction in any case.

        A product with few looks has little say, as its place is all that is known about it. Its
        appeal is drawn towards a share of the whole page's, or else those that sank by bad luck
        would make the low places seem well read.
        """
        say = looks / (looks + _SURE_LOOKS)
        appeal = (votes + _SURE_LOOKS * _USUAL_SHARE * page_appeal) / (looks + _SURE_LOOKS)
        return say, say * min(1.0, appeal)

    def learn(self, place: int, chosen: float, predicted: float) -> None:
        """Add to a place's counts."""
        self.chosen[place] = max(0.0, self.chosen[place] + chosen)
        self.predicted[place] = max(0.0, self.predicted[place] + predicted)

    def unlearn(self, lessons: Sequence[Sequence[float]]) -> None:
        """Take back what `learn` was given."""
        for place, chosen, predicted in lessons:
            self.learn(int(place), -chosen, -predicted)

    def to_record(self) -> list[list[float]]:
        kept = 0.5 if sum(self.chosen) > _MEMORY else 1.0
        return [[kept * count for count in each] for each in (self.chosen, self.predicted)]

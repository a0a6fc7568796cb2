"""The ranker's newest examples, and how they are stored.

They are numbered as they come, and stored in pages. A checkpoint writes only the pages that have
new examples, and shares the others with the one before.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from solar_stream.checkpoints.blobs import Arrays
from solar_stream.checkpoints.series import Checkpoint
from solar_stream.models.ranker import rearranged
from solar_stream.search.features import FEATURES
from solar_stream.training.ranker import fit
from solar_stream.training.ranker.fit import Example

_PAGE = 128
_NAME = "window"  # Format 1 has one blob of this name.


class Window:
    def __init__(self, size: int) -> None:
        self.examples: deque[Example] = deque(maxlen=size)
        self.count = 0
        """How many examples there have ever been."""

    def add(self, example: Example) -> None:
        self.examples.append(example)
        self.count += 1

    def pages(
        self, last: Checkpoint | None
    ) -> tuple[dict[str, Arrays], dict[str, Mapping[str, str]]]:
        """Return the blobs to write, and those to keep from the last checkpoint."""
        stored = last.blobs if last and tuple(last.info["features"]) == FEATURES else {}
        written, kept = dict[str, Arrays](), dict[str, Mapping[str, str]]()
        numbered = enumerate(self.examples, self.count - len(self.examples))
        for _, page in groupby(numbered, lambda each: each[0] // _PAGE):
            numbers, examples = zip(*page, strict=True)
            if (name := f"{_NAME}-{numbers[-1] + 1:012d}") in stored:
                kept[name] = stored[name]
            else:
                written[name] = _packed(fit.widened(examples))
        return written, kept

    def restore(self, checkpoint: Checkpoint) -> None:
        names = sorted(name for name in checkpoint.blobs if name.startswith(_NAME))
        pages = [_unpacked(checkpoint.arrays(name), checkpoint.info["features"]) for name in names]
        self.examples.extend(example for page in pages for example in page)
        self.count = checkpoint.info.get("count", len(self.examples))


def _packed(examples: Sequence[Example]) -> Arrays:
    return {
        "rows": np.concatenate([example.rows for example in examples]),
        "answers": np.concatenate([example.answers for example in examples]),
        "exposure": np.concatenate([example.exposure for example in examples]),
        "made_new": np.concatenate([example.made_new for example in examples]).view(np.uint8),
        "sizes": np.array([len(example.rows) for example in examples]),
        "checks": np.array([example.checks for example in examples], np.uint8),
    }


def _unpacked(page: Arrays, features: Sequence[str]) -> list[Example]:
    rows = rearranged(page["rows"], features[: page["rows"].shape[1]], FEATURES)
    cuts = np.cumsum(page["sizes"])[:-1]
    # Format 1 was fitted to all of its examples, so none of those can check it.
    answers = page["answers" if "answers" in page else "clicked"].astype(np.float16)
    checks = page.get("checks", np.zeros(len(cuts) + 1)).astype(np.bool_).tolist()
    exposure = page.get("exposure", np.ones_like(answers))
    made_new = page.get("made_new", np.zeros(len(answers))).astype(np.bool_)
    parts = (np.split(each, cuts) for each in (rows, answers, exposure, made_new))
    return list(map(Example, *parts, checks))

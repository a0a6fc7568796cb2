import re

from solar_stream.ingest import search_ids

NOW = 1_800_000_000


def test_an_id_is_new_each_time_and_tells_when_it_was_issued():
    ids = {search_ids.issue(b"ours", NOW + 0.9) for _ in range(1_000)}
    assert len(ids) == 1_000
    for each in ids:
        assert re.fullmatch("[0-9a-f]{32}", each)
        assert search_ids.issued_at(each, b"ours") == NOW
        assert search_ids.issued_at(each, b"theirs") is None


def test_no_part_of_an_id_can_be_changed():
    good = search_ids.issue(b"ours", NOW)
    flipped = [f"{int(good, 16) ^ (1 << bit):032x}" for bit in range(128)]
    for bad in [*flipped, "", good[:-2], good + "00", good + "\n", f" {good}", "é" * 32]:
        assert search_ids.issued_at(bad, b"ours") is None

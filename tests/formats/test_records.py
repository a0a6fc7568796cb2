import gzip

import pytest

from solar_stream import InputError, Product, limits

CLEAN = '{"id": "04433", "title": "Café"}\n{"id": 2}\n'


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        gzip.compress(CLEAN.encode()),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n  ").encode(),
        CLEAN.rstrip().encode(),
    ],
    ids=["plain", "gzip", "bom", "utf-16", "crlf-blank", "no-newline"],
)
def test_files_as_people_save_them(store, tmp_path, content):
    (tmp_path / "f").write_bytes(content)
    assert store.import_products(tmp_path / "f").records == 2
    assert store.get_product("04433") == Product("04433", "Café")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"id": "b"', "not valid JSON"),
        (b'{"title": "x"}', 'no "id"'),
        (b"id,title", "expected JSON Lines"),
        (b'{"id": "caf\xe9"}', "not UTF-8"),
        (b'{"id": "b", "x": "%s"}' % (b"x" * limits.RECORD_BYTES), "the limit is 1,000,000"),
        (b"{" + b"x" * 20_000_000, "the limit is 8,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_imports_nothing_unless_skipped(store, tmp_path, line, cause):
    (tmp_path / "f").write_bytes(b'{"id": "a"}\n' + line + b'\n{"id": "c"}\n')
    with pytest.raises(InputError, match=f"f, line 2: .*{cause}"):
        store.import_products(tmp_path / "f")
    assert (store.status().products, store.status().products_lag) == (0, 0)
    imported = store.import_products(tmp_path / "f", skip_invalid=True)
    assert (imported.records, imported.skipped, store.status().products) == (2, 1, 2)


def test_a_truncated_archive_imports_nothing(store, tmp_path):
    (tmp_path / "f").write_bytes(gzip.compress(CLEAN.encode() * 50)[:-6])
    with pytest.raises(InputError, match="cut short"):
        store.import_products(tmp_path / "f", skip_invalid=True)
    assert store.status().products_lag == 0


def test_an_archive_that_expands_without_end_is_refused(store, tmp_path):
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(b" " * 2**27))
    with pytest.raises(InputError, match="over 500 times"):
        store.import_products(tmp_path / "bomb.gz", skip_invalid=True)

import gzip
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from solar_stream import InputError, Product, limits

CLEAN = '{"id": "04433", "title": "Café"}\n{"id": 2}\n'
PIECES = [
    *(
        b"id,price,query,sku,time\n",
        b'{"id":',
        b'{"query":"q","products":',
        b"<rss><item>",
        b"<id>",
    ),
    *(b"</id></item></rss>", b"PAR1", b"PK\x03\x04", b"\xff\xfe", b"\x1f\x8b", b"1 2 3\n", b"1,5"),
    *(b"Handle,Title,Variant Price\n", b"Type,Name,Published,Parent,ID\n", b"variation", b"null"),
    *(bytes([byte]) for byte in b'\n,;"[]{}1a'),
]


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
        (b'{"title": "x"}', "no 'id'"),
        (b"id,title", "expected JSON Lines"),
        (b'{"id": "caf\xe9", "title": "Caf\xc3\xa9"}', "not UTF-8"),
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


def test_a_folder_several_paths_and_a_pipe(cli, store, tmp_path, caplog):
    (folder := tmp_path / "export/2026").mkdir(parents=True)
    (folder / "part-0").write_text("sku\na\n")
    (folder / "b.jsonl.gz").write_bytes(gzip.compress(b'{"id": "b"}'))
    for name in ("_SUCCESS", ".hidden.csv", "README.md"):
        (folder / name).write_text("not data")
    (tmp_path / "c.csv").write_text("id\nc\n")
    done = cli.run("import-products", tmp_path / "export", tmp_path / "c.csv", "-", input=b"id\nd")
    assert [product.id for product in store.products()] == ["b", "a", "c", "d"]
    assert "Passing over" in done.stderr
    assert "part-0: CSV; id=sku" in done.stderr


@pytest.mark.parametrize("content", [b"", b"\n\n", b"id,title\n", b"[]"])
def test_an_empty_file_imports_nothing(store, tmp_path, content):
    (tmp_path / "f").write_bytes(content)
    assert store.import_products(tmp_path / "f").records == 0


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=14))
@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_any_bytes_give_records_or_an_input_error(store, tmp_path, pieces):
    (tmp_path / "f").write_bytes(b"".join(pieces))
    for read in (store.import_products, store.import_events):
        try:
            assert read(tmp_path / "f", dry_run=True, skip_invalid=True).records <= len(pieces)
        except InputError as error:
            assert str(tmp_path / "f") in str(error)  # noqa: PT017


@pytest.mark.parametrize(
    "text",
    [
        "[" * 60_000,
        '{"a":\n' + "[" * 60_000,
        '{"a":' * 60_000,
        '{"' + "k" * 30_000 + '": [\n' + "1," * 60_000,
    ],
    ids=["lists", "lists in an object", "objects", "a long name"],
)
def test_long_paths_in_json_are_refused_in_little_memory(store, tmp_path, text):
    (file := tmp_path / "deep.json").write_text(text)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"deep.json, line \d: a value is nested too deeply"):
            store.import_products(file)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()

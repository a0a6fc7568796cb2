"""Writes the catalog to a file."""

import csv
import gzip
import io
import json
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from solar_stream.errors import InputError
from solar_stream.formats.rows import FORMULA
from solar_stream.records import Product
from solar_stream.util import files

_DELIMITERS = {".jsonl": "", ".ndjson": "", ".csv": ",", ".tsv": "\t"}


def write(path: Path, products: Iterable[Product], fields: Sequence[str]) -> int:
    """Write the products in the format that the file's name says, and return how many.

    The file appears whole or not at all. `fields` are the columns of a CSV or TSV, after the id and
    title.
    """
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in _DELIMITERS:
        raise InputError(f"{path} must end in .jsonl, .csv or .tsv, with or without .gz.")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}.")
    with files.draft(path) as drafted:
        with ExitStack() as opened:
            raw: Any = opened.enter_context(drafted.open("wb"))
            if path.suffix.lower() == ".gz":
                raw = opened.enter_context(gzip.GzipFile(path.name, "wb", fileobj=raw))
            delimiter = _DELIMITERS[suffix]
            # Excel needs the byte-order mark to read UTF-8.
            encoding = "utf-8-sig" if delimiter else "utf-8"
            text = opened.enter_context(io.TextIOWrapper(raw, encoding, newline=""))
            count = (
                _table(text, products, fields, delimiter) if delimiter else _lines(text, products)
            )
        files.sync(drafted)
        drafted.replace(path)
    return count


def _lines(text: TextIO, products: Iterable[Product]) -> int:
    return sum(
        bool(text.write(json.dumps(product.to_record(), ensure_ascii=False) + "\n"))
        for product in products
    )


def _table(text: TextIO, products: Iterable[Product], fields: Sequence[str], delimiter: str) -> int:
    # With every cell quoted, a spreadsheet that expects semicolons cannot split one into a formula.
    writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    writer.writerow(map(_cell, ("id", "title", *fields)))
    return sum(
        bool(writer.writerow(map(_cell, (p.id, p.title, *map(p.fields.get, fields)))))
        for p in products
    )


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return f"'{value}" if FORMULA.match(value) or FORMULA.match(value.lstrip()) else value
    return "" if value is None else json.dumps(value, ensure_ascii=False)

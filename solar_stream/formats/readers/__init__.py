"""Readers, which each turn one file format into rows.

Start with `open_table`, which chooses the reader from a file's content, never from its name.
"""

from solar_stream.errors import InputError
from solar_stream.formats.readers import delimited, json_files, xc
from solar_stream.formats.rows import Table, Wanted
from solar_stream.formats.sources import Input


def open_table(file: Input, wanted: Wanted, sheet: str | None) -> Table:
    """Detect a file's format, and open it as a table.

    The larger libraries are imported only when a file needs them.
    """
    if file.head.startswith(b"PAR1") and b"\0" in file.head:
        from solar_stream.formats.readers import parquet

        return parquet.table(file, wanted)
    if file.head.startswith(b"PK\x03\x04"):
        from solar_stream.formats.readers import workbooks

        return workbooks.table(file, wanted, sheet)
    if b"\0\0\0\0\0" in file.head or file.head.startswith(
        (b"%PDF", b"BZh9", b"\x28\xb5", b"\xfd7z")
    ):
        raise InputError(
            f"{file.name} is not CSV, TSV, JSON, Parquet, xlsx or XML, plain or gzipped. Save it "
            "as one of those."
        )
    first = next((text for _, piece in file.pieces(4_096) if (text := piece.strip())), "")
    if first.startswith(("{", "[")):
        return json_files.table(file, wanted)
    if first.startswith("<"):
        from solar_stream.formats.readers import xml_feeds

        return xml_feeds.table(file)
    if header := xc.parse_header(first):
        return xc.table(file, header)
    return delimited.table(file, wanted)

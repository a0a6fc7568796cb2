"""Writes the made-up shop of `solar-stream demo` as the files that a real shop would have."""

import csv
from datetime import UTC, datetime, timedelta
from pathlib import Path

from solar_stream_cli.shop import Shop

_CLICKS = 2_000


def main() -> None:
    shop, folder = Shop(7), Path(__file__).parent
    with (folder / "catalog.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["SKU", "Name", "Brand", "Price"])
        writer.writerows([p.id, p.title, *p.fields.values()] for p in shop.products)
    with (folder / "clicks.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["Time", "Search term", "SKU"])
        for number, click in enumerate(shop.clicks(_CLICKS)):
            time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=31) * number / _CLICKS
            writer.writerow([f"{time:%F %H:%M}", click.query, *click.products])


if __name__ == "__main__":
    main()

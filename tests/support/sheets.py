"""The bytes of workbooks and Parquet files."""

import io

import openpyxl
import pyarrow
import pyarrow.parquet


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet(f"Sheet {len(book.worksheets) + 1}")
        for row in rows:
            sheet.append(row)
        for cell in sheet["A"]:
            cell.number_format = "00000" if cell.value == 4433 else "General"
    book.save(content := io.BytesIO())
    return content.getvalue()


def parquet(**columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), content := io.BytesIO())
    return content.getvalue()

"""Reader for spreadsheet workbooks."""

import io
import logging
import re
import zipfile

from kge.errors import InputError
from kge.utils.files import open_input
from kge.utils.table_file import TableFile
from kge.utils.tables.cells import HeaderTest, RawTable
from kge.utils.tables.structured import iter_frame_batches

MAX_SHEET_CELLS = 20_000_000
_CHUNK_SIZE = 1 << 20
_NON_EMPTY_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>')

logger = logging.getLogger(__name__)


def read_workbook(file: TableFile, has_header: HeaderTest) -> RawTable:
    """Read the first visible sheet that has a header, or else the first that has rows."""
    import fastexcel

    tables = {}
    with open_input(file, binary=True) as stream:
        try:
            _check_sheet_sizes(content := stream.read(), file)
            workbook = fastexcel.read_excel(content)
            for name in workbook.sheet_names:
                sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
                if sheet.visible == "visible" and sheet.height:
                    tables[name] = RawTable(f"sheet {name!r}", iter_frame_batches(sheet.to_polars()))
        except fastexcel.FastExcelError as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"the file is corrupt or is not a workbook ({reason})", file) from None
    if not tables:
        return RawTable("empty workbook", iter(()))
    selected = next((name for name, table in tables.items() if has_header(table.sample)), next(iter(tables)))
    if others := ", ".join(repr(name) for name in tables if name != selected):
        message = "%s: only sheet %r is read, not %s; save each sheet as a file to read it"
        logger.warning(message, file, selected, others)
    return tables[selected]


def _check_sheet_sizes(content: bytes, file: TableFile) -> None:
    """fastexcel allocates a sheet's whole rectangle, and aborts the process if one cell is far away."""
    if not zipfile.is_zipfile(stream := io.BytesIO(content)):
        return
    with zipfile.ZipFile(stream) as archive:
        for name in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                continue
            row_count = column_count = 0
            with archive.open(name) as sheet:
                text = b""
                while chunk := sheet.read(_CHUNK_SIZE):
                    text = text[-200:] + chunk  # a tag may span two chunks
                    if references := _NON_EMPTY_CELL.findall(text):
                        row_count = max(row_count, int(references[-1][1]))
                        columns = {letters for letters, _ in references}
                        column_count = max(column_count, *map(_parse_column_letters, columns))
            if row_count * column_count > MAX_SHEET_CELLS:
                raise InputError(
                    f"a sheet spans {row_count:,} rows and {column_count:,} columns, which exceeds "
                    f"{MAX_SHEET_CELLS:,} cells; delete any stray cell, or save the table as CSV",
                    file,
                )


def _parse_column_letters(letters: bytes) -> int:
    """Return 1 for A and 27 for AA."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))

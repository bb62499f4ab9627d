"""Excel workbooks (xlsx): one sheet, with the values that its formulas had when it was saved."""

import io
import re
import zlib
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from fitq_core.table import value_name
from fitq_schemas.datasets import ReadOptions
from fitq_schemas.problems import Notice, listing, quoted, suggestion
from fitq_schemas.settings import Settings
from fitq_service.reading.assembly import Reading, assemble, check_shape, check_unpacked, opening, unpacking, unreadable
from fitq_service.reading.cells import Cells, Spelling, Unjudged, judged, numbers
from fitq_service.reading.header import SAMPLE_ROWS, check_last_row, find_header, named_places, skipped_titles
from fitq_service.reading.words import GAPS

STRETCH_BYTES = 2**20
# A loaded cell takes up to this many times the bytes of its XML.
GROWTH = 4
DAMAGE = (CalamineError, BadZipFile, zlib.error, EOFError, RuntimeError)
NUMBERS = (int, float)
FILLED_COLUMN = re.compile(rb' r="([A-Z]{1,7})[0-9]+"[^>/]*>')
LAST_FILLED_ROW = re.compile(rb'(?s).* r="[A-Z]{1,7}([0-9]{1,12})"[^>/]*>')


def _check_extent(sheet: IO[bytes], settings: Settings) -> None:
    """A sheet is loaded as one rectangle, which two cells in far corners would make huge."""
    rows, letters = 1, {b"A"}
    while stretch := sheet.read(STRETCH_BYTES):
        if last := LAST_FILLED_ROW.match(stretch):
            rows = max(rows, int(last[1]))
            letters.update(FILLED_COLUMN.findall(stretch))
        width = max(reduce(lambda number, letter: 26 * number + letter - 64, name, 0) for name in letters)
        check_shape(rows - 1, width, settings)


def _check_size(body: bytes, settings: Settings) -> None:
    with ZipFile(io.BytesIO(body)) as archive:
        check_unpacked(sum(part.file_size for part in archive.infolist()), settings)
        if not any(name.lower().endswith("workbook.xml") for name in archive.namelist()):
            raise BadZipFile("it holds no workbook")
        for name in archive.namelist():
            if "worksheets/" in name:
                with archive.open(name) as sheet:
                    _check_extent(sheet, settings)


def _choose_sheet(workbook: CalamineWorkbook, asked: str | None) -> tuple[CalamineSheet, list[Notice]]:
    """The one asked for, or the first visible one that holds a table."""
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if asked is not None:
        numbered = {str(place): name for place, name in enumerate(names, 1)}
        name = (numbered | {name.casefold(): name for name in names}).get(asked.casefold())
        if name is None:
            raise unreadable(f'the workbook has no "sheet" {quoted(asked)}; {suggestion(asked, names)}')
        return workbook.get_sheet_by_name(name, load_merged_cells=False), []
    visible, chosen = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible], None
    for name in visible:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.height > 1 and (chosen is None or sheet.width > 1):
            chosen = sheet
            if sheet.width > 1:
                break
    if chosen is None:
        raise unreadable("no sheet of the workbook has rows; send a header and at least one row")
    others = [name for name in visible if name != chosen.name]
    detail = (
        f'the sheet {quoted(chosen.name)} was read, and not {listing(others)}; the parameter "sheet" chooses another'
    )
    return chosen, [{"code": "other_sheets", "detail": detail}] if others else []


def _spelt(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, int | float):
        return value_name("number", cell)
    return "" if cell is None else cell.value if isinstance(cell, CellError) else str(cell)


def _is_filled(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def _texts(values: Sequence[Any]) -> list[str]:
    return ["" if type(cell) in NUMBERS else _spelt(cell) for cell in values]


def _unjudged(texts: Iterable[str], spelling: Spelling) -> Unjudged:
    return Unjudged(pa.chunked_array([pa.array(texts, pa.large_string())]), "anything", spelling)


def _cells(values: Sequence[Any], spelling: Spelling) -> Cells | Unjudged:
    """A cell that the sheet holds as a number owes nothing to the spelling of those that it holds as text."""
    kinds = set(map(type, values))
    if kinds <= {*NUMBERS, type(None)}:
        return numbers(np.array(values, float))
    if kinds.isdisjoint(NUMBERS):
        return _unjudged(values if kinds <= {str, type(None)} else map(_spelt, values), spelling)
    texts = _texts(values)
    held = np.array([value if type(value) in NUMBERS else np.nan for value in values])
    if GAPS.issuperset(texts):
        return numbers(held)
    (cells,) = judged([_unjudged(texts, spelling)])
    if cells.type == "number":
        return numbers(np.where(np.isnan(held), cells.values, held))
    (mixed,) = judged([_unjudged(map(_spelt, values), spelling.of_values())])
    return mixed._replace(doubt=mixed.doubt or cells.doubt) if mixed.type == "text" else cells


def read_workbook(body: bytes, settings: Settings, options: ReadOptions) -> Reading:
    with opening("xlsx", "save it as xlsx, without a password", *DAMAGE), unpacking(settings, GROWTH):
        _check_size(body, settings)
        sheet, warnings = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(body)), options.sheet)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)

    skipped = options.skip_rows or 0
    first = [[_spelt(cell) for cell in row] for row in rows[skipped : skipped + SAMPLE_ROWS]]
    place = find_header(first, options.skip_rows)
    header, skipped = first[place], skipped + place
    rows = [row for row in rows[skipped + 1 :] if any(map(_is_filled, row))]
    check_shape(len(rows), len(header), settings)
    columns = list(zip(*rows, strict=True))
    places, dropped = named_places(header, lambda place: not (rows and any(map(_is_filled, columns[place]))))
    spelling = Spelling.of(options, (_texts(column[:SAMPLE_ROWS]) for column in columns), trusts_points=False)
    table = assemble(
        [header[place] for place in places], len(rows), lambda place: _cells(columns[places[place]], spelling), spelling
    )
    check_last_row(table)
    read_as = {"format": "xlsx", "sheet": sheet.name, "skip_rows": skipped} | spelling.read_as()
    return Reading(table, read_as, warnings + skipped_titles(first[:place]) + dropped)

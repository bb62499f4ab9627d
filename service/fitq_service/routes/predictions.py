"""Predictions at once, from a finished fit."""

from collections.abc import Sequence
from functools import partial

import orjson
from fastapi import APIRouter, Request, Response
from pydantic import TypeAdapter

from fitq_core.packing import unpack
from fitq_core.prediction import Fitted, check_draws
from fitq_core.predictors.linear import Linear
from fitq_core.table import Table, decode
from fitq_schemas.datasets import StoredTable
from fitq_schemas.predictions import PredictionRequest, Predictions
from fitq_schemas.problems import Refusal
from fitq_schemas.settings import Settings
from fitq_service import openapi
from fitq_service.bodies import SMALL_BYTES, received
from fitq_service.context import context_of, store_of
from fitq_service.finished_fits import usable_fit
from fitq_service.parsing import parse_request, read_inline
from fitq_store.blobs import PIECE_BYTES, Piece

# About a second of work, and what can be moved about in a tenth of one.
MOST_WORK = 1e10
MOST_BYTES = 2**25
MOST_ROWS = 200_000
# So little work on a linear fit takes less time than handing it to another process.
SMALL_WORK = 1e6
SCHEMA = TypeAdapter(PredictionRequest)

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])


def _check_cost(is_small: bool) -> None:
    if not is_small:
        way_out = 'POST it to /v1/jobs, with "task": "predict" and "fit": this job\'s id'
        raise Refusal("too_large", f"this is too much to predict at once; {way_out}")


def _parse(body: bytes, settings: Settings) -> tuple[tuple[PredictionRequest, Table | None], Sequence[Piece]]:
    request = parse_request(body, SCHEMA, settings)
    if isinstance(request.data, StoredTable):
        return (request, None), []
    table = read_inline(request.data, settings, "/data").table
    return (request.model_copy(update={"data": StoredTable(dataset="")}), table), []


def _answer(fitted: Fitted, request: PredictionRequest, table: Table) -> bytes:
    rows = table.facts.rows
    check_draws(request, rows, "")
    _check_cost(rows <= MOST_ROWS and fitted.work(request, rows) <= MOST_WORK)
    return orjson.dumps(fitted.predict(request, table, None, "/data"), option=orjson.OPT_SERIALIZE_NUMPY)


def _load_and_answer(kept: list[bytes], request: PredictionRequest, table: Table, _: Settings) -> bytes:
    return _answer(Fitted.load(unpack(kept)), request, table)


def _quick_answer(kept: list[bytes], request: PredictionRequest, table: Table) -> bytes | None:
    """Other forms of predictor need the compiler, which this process does without."""
    if len(kept[0]) > SMALL_BYTES or len(kept) > 1 or table.cells.nbytes > SMALL_BYTES:
        return None
    if (plain := unpack(kept))["predictor"]["form"] != Linear.form:
        return None
    fitted = Fitted.load(plain)
    return _answer(fitted, request, table) if fitted.work(request, table.facts.rows) < SMALL_WORK else None


@router.post("/{id}/predict", response_model=Predictions, **openapi.PREDICT)
async def predict(request: Request, id: str) -> Response:
    """Predict new rows from a fit that has succeeded. For a large table, submit a job with the task `predict`."""
    context, store = context_of(request), store_of(request)
    async with received(request, context.settings) as body:
        _check_cost(body.tell() <= MOST_BYTES)
        (asked, table), _ = await context.readers.read(_parse, body)
    job = await usable_fit(store, id, asked)
    _check_cost(job.kept_pieces * PIECE_BYTES <= MOST_BYTES)
    if table is None:
        assert isinstance(asked.data, StoredTable)
        dataset = await store.dataset(asked.data.dataset)
        _check_cost(dataset.pieces * PIECE_BYTES <= MOST_BYTES)
        table = decode(await store.table(dataset))
    kept = await store.kept(job)
    work = partial(_load_and_answer, kept, asked, table)
    answer = _quick_answer(kept, asked, table) or await context.answerers.compute(work)
    return Response(answer, media_type="application/json")

"""Whether a job is a fit that can give the predictions asked of it."""

from fitq_core.prediction import check_options
from fitq_schemas.predictions import PredictionOptions
from fitq_schemas.problems import Refusal, quoted
from fitq_schemas.requests import FitRequest
from fitq_store.records import JobRecord
from fitq_store.store import Store


async def usable_fit(store: Store, id: str, options: PredictionOptions) -> JobRecord:
    """Using a fit renews its retention."""
    job = await store.use_job(id)
    if job.task != "fit":
        raise Refusal(
            "not_a_fit", f'job {quoted(id)} has the task "{job.task}"; predict from a job whose task is "fit"'
        )
    if job.status != "succeeded":
        way_out = "submit it again" if job.has_ended else "wait until it has succeeded"
        raise Refusal("not_a_fit", f"job {quoted(id)} is {job.status} and has no fit; {way_out}")
    check_options(FitRequest.model_validate_json(job.spec).model, options, "")
    return job

"""A dataset's life, over HTTP."""

from hashlib import sha256

from tests.samples import CSV, problem, small_fit
from tests.spellings import workbook
from tests.stack import wait_for


def test_an_upload_describes_its_columns(api):
    body = b"dose,site,day\n1.5,north,2024-01-31\n,south,2024-02-01\n"
    reply = api.post("/v1/datasets", content=body)
    dataset = reply.json()
    assert (reply.status_code, dataset["rows"], dataset["sha256"]) == (201, 2, sha256(body).hexdigest())
    columns = [(column["name"], column["type"], column["missing"]) for column in dataset["columns"]]
    assert columns == [("dose", "number", 1), ("site", "text", 0), ("day", "date", 0)]
    assert api.get(reply.headers["Location"]).json() == dataset


def test_a_form_is_read_by_the_name_of_its_file(api):
    files = {"a.csv": (b"x;y\n1,5;2\n", "application/vnd.ms-excel"), "a.XLSX": (workbook(A=[["x"], [1.5]]), "")}
    for name, (body, content_type) in files.items():
        dataset = api.post("/v1/datasets", files={"file": (name, body, content_type)}).json()
        assert (dataset["columns"][0]["maximum"], dataset["sha256"]) == (1.5, sha256(body).hexdigest())


def test_uploads_are_listed_newest_first(api):
    ids = [api.upload(CSV)["id"] for _ in range(3)]
    api.run(small_fit())
    first = api.get("/v1/datasets?limit=2").json()
    second = api.get("/v1/datasets", params={"limit": 1, "cursor": first["next"]}).json()
    assert [dataset["id"] for dataset in first["items"] + second["items"]] == ids[::-1]


def test_deleting_a_dataset_harms_no_accepted_job(api):
    id = api.upload(CSV)["id"]
    request = small_fit(data={"dataset": id})
    jobs = [api.submit(request) for _ in range(20)]
    assert api.delete(f"/v1/datasets/{id}").status_code == 204
    problem(api.get(f"/v1/datasets/{id}"), 404, "not_found")
    problem(api.post("/v1/jobs", json=request), 404, "not_found")
    assert {api.job(job, 30)["status"] for job in jobs} == {"succeeded"}


def test_a_fit_renews_its_dataset_which_then_expires(api):
    dataset = api.upload(CSV, retention=2)
    path, request = f"/v1/datasets/{dataset['id']}", small_fit(data={"dataset": dataset["id"]})
    api.run(small_fit())
    api.run(request)
    assert api.get(path).json()["expires_at"] > dataset["expires_at"]
    wait_for(lambda: api.get(path).status_code != 200)
    problem(api.get(path), 410, "expired")
    problem(api.post("/v1/jobs", json=request), 410, "expired")


def test_refused_uploads(api):
    assert "row 2" in problem(api.post("/v1/datasets", content="x,y\n1,2\n3\n"), 422, "unreadable_table")["detail"]
    problem(api.post("/v1/datasets", files={"file": ("a.png", CSV)}), 415, "unsupported_media_type")
    problem(api.post("/v1/datasets", files={"file": CSV}, data={"decimal": ","}), 422, "unreadable_table")
    problem(api.post("/v1/datasets?decimal=,&thousands=,", content=CSV), 422, "invalid_request")
    problem(api.post("/v1/datasets?retention=0", content=CSV), 422, "invalid_request")
    problem(api.post("/v1/datasets?separator=;", content=CSV), 422, "invalid_request")


def test_a_table_sent_as_a_request_is_pointed_to_the_upload(api):
    assert "/v1/datasets" in problem(api.post("/v1/jobs", content=CSV), 400, "malformed_json")["detail"]


def test_a_word_for_a_gap_among_text_is_a_parameter(api):
    body = '"sex","y"\n"male",1\nNA,NA\n"female",3\n'
    assert '"gap"' in api.upload(body)["columns"][0]["doubt"]
    sex, y = api.upload(body, gap="NA")["columns"]
    assert (sex["levels"], sex["missing"], sex.get("doubt"), y["missing"]) == (["female", "male"], 1, None, 1)

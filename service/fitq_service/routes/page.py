"""The web page and the API's reference page. Their files hold no data, so they need no key."""

from functools import partial
from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, Request
from fastapi.responses import FileResponse

OWN = Path(__file__).parent.parent / "static"
SWAGGER_UI = Path(str(files("fastapi_swagger") / "resources"))
ASSETS = [*OWN.glob("*.js"), *OWN.glob("*.css"), *OWN.glob("*.svg"), *SWAGGER_UI.glob("swagger-ui*")]
FILES = {"/": OWN / "index.html", "/docs": OWN / "docs.html"} | {f"/static/{file.name}": file for file in ASSETS}

HEADERS = {
    # Plots are fetched with the key and shown as blobs. Swagger UI's icons are data addresses.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob: data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # After an upgrade, old scripts must not meet new ones.
    "Cache-Control": "no-cache",
}


async def _serve(file: Path, _: Request) -> FileResponse:
    return FileResponse(file, headers=HEADERS)


router = APIRouter()
for path, file in FILES.items():
    router.add_route(path, partial(_serve, file), methods=["GET"], include_in_schema=False)

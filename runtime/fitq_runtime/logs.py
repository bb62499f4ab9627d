"""The log: one JSON object a line on standard error, with none of the callers' data and no password."""

import json
import logging
import re
import traceback
from datetime import UTC, datetime
from urllib.parse import unquote

from fitq_schemas.settings import Settings

FIELDS = ("job", "attempt", "outcome", "seconds", "detail")
_PASSWORD = re.compile(r"://[^:/]*:(.+)@|[?&](?:ssl_)?password=([^&]+)")


class JsonLines(logging.Formatter):
    """fitq's own messages are stable action names, with their context in `extra`."""

    def __init__(self, redis_url: str) -> None:
        super().__init__()
        written = [text for found in _PASSWORD.findall(redis_url) for text in found if text]
        self._passwords = [*written, *map(unquote, written)]

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "pid": record.process,
        }
        if record.name.startswith("fitq_"):
            line |= {"action": record.msg} | {name: getattr(record, name) for name in FIELDS if hasattr(record, name)}
        else:
            detail = record.getMessage().strip()
            for password in self._passwords:
                detail = detail.replace(password, "***")
            line |= {"action": record.name.partition(".")[0], "detail": detail}
        if record.exc_info and record.exc_info[0]:
            # An exception's message may quote a cell or a column's name; its type and place cannot.
            frames = traceback.walk_tb(record.exc_info[2])
            line["error"] = record.exc_info[0].__name__
            line["trace"] = " > ".join(f"{frame.f_globals.get('__name__')}:{number}" for frame, number in frames)
        return json.dumps(line)


def start_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines(settings.redis_url.get_secret_value()))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    # The pool would also print, in its own format, each child's death that Celery and the keeper report.
    logging.getLogger("multiprocessing").addHandler(logging.NullHandler())
    for package in ("fitq_cli", "fitq_service", "fitq_store", "fitq_worker"):
        logging.getLogger(package).setLevel(settings.log_level.upper())

"""A job as text or HTML. Tables are found by their shape, so a new kind of result prints with no change here."""

import textwrap
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple
from unicodedata import combining, east_asian_width

ROWS_AT_A_GLANCE = 60
LONGEST_LIST = 4
LINE = 100
# Told in the heading or below the tables.
NOT_TABLES = ("rows", "warnings")
# The numbers cannot be read without them.
IN_HEADING = ("event", "measure")


class Section(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""


def printable(text: str) -> str:
    """A user's text, with no character that a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, list):
        return ", ".join(map(_cell, value)) if len(value) <= LONGEST_LIST else f"({len(value):,} values)"
    return f"{value:.6g}" if isinstance(value, float) else printable(str(value))


def _is_flat(value: Any) -> bool:
    return not isinstance(value, dict | list)


def _records(records: Sequence[Mapping[str, Any]], note: str = "") -> Section:
    header = list(dict.fromkeys(name for record in records for name, v in record.items() if not isinstance(v, dict)))
    return Section(header, [[record.get(name) for name in header] for record in records], note)


def _section(name: str, part: Any) -> Section | None:
    """Lists of numbers, such as a path or residuals, are left to plots."""
    if name == "coefficients":
        kept = [row for row in part if row.get("estimate") != 0 or row.get("std_error") is not None]
        zeros = len(part) - len(kept)
        return _records(kept or part, f"and {zeros:,} more with an estimate of 0" if zeros and kept else "")
    if isinstance(part, list) and isinstance(part[0], dict):
        header, rows, _ = _records(part)
        return Section([f"{name}: {header[0]}", *header[1:]], rows)
    if isinstance(part, dict) and all(map(_is_flat, part.values())):
        return Section([name, "value"], list(part.items()))
    if isinstance(part, dict) and all(isinstance(inner, dict) for inner in part.values()):
        return _records([{name: key} | {k: v for k, v in row.items() if _is_flat(v)} for key, row in part.items()])
    return None


def _sections(job: Mapping[str, Any], most_rows: int | None) -> Iterator[Section]:
    result = job["result"] or {}
    for name in sorted(result, key=lambda name: (name not in ("summary", "statistics"), name != "coefficients")):
        if name not in NOT_TABLES and result[name] and (section := _section(name, result[name])):
            if most_rows is not None and (hidden := len(section.rows) - most_rows) > 0:
                note = f"{hidden:,} more rows are in report() {section.note}".rstrip()
                section = Section(section.header, section.rows[:most_rows], note)
            yield section


def subject(spec: Mapping[str, Any]) -> str:
    """What a request asks for, in a few words."""
    if spec["task"] == "predict":
        return printable(f"predictions from {spec['fit']}")
    if spec["task"] == "compare":
        return printable(f"comparison of {', '.join(spec['models'])} for {spec['response']}")
    fit = printable(f"{spec['model']['kind']} fit of {spec['response']}")
    if spec["task"] == "monte_carlo":
        return f"{fit}, {spec['repetitions']:,} repetitions by {spec['vary']['by']}"
    return fit


def _heading(job: Mapping[str, Any]) -> str:
    if (result := job["result"]) is None:
        return f"{job['id']} ({job['status']}): {subject(job['spec'])}"
    counts = {f"rows {name.replace('_', ' ')}": count for name, count in result.get("rows", {}).items()}
    counts["repetitions failed"] = result.get("failed")
    counts["rows predicted"] = len(result.get("predictions", {}).get("mean", ()))
    facts = [f"{count:,} {name}" for name, count in counts.items() if count]
    facts += [f"{name} {_cell(result[name])}" for name in IN_HEADING if result.get(name) is not None]
    if (seed := job["spec"].get("seed")) is not None:
        facts.append(f"seed {seed}")
    return f"{subject(job['spec'])} ({', '.join(facts)})"


def _notices(job: Mapping[str, Any]) -> list[str]:
    notices = [("Warning", warning) for warning in (job["result"] or {}).get("warnings", ())]
    notices += [("Error", job["error"])] if job["error"] else []
    return [printable(f"{kind} ({notice['code']}): {notice['detail']}") for kind, notice in notices]


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (east_asian_width(c) in "WF") for c in text if not combining(c))


def text_table(section: Section) -> str:
    """Text to the left, and numbers to the right."""
    columns = []
    for place, name in enumerate(section.header):
        values = [row[place] for row in section.rows]
        cells = [_cell(value) for value in (name, *values)]
        width, left = max(map(_width, cells)), place == 0 or any(isinstance(value, str) for value in values)
        padding = [" " * (width - _width(cell)) for cell in cells]
        cells = [cell + pad if left else pad + cell for cell, pad in zip(cells, padding, strict=True)]
        columns.append([cells[0], "-" * width, *cells[1:]])
    return "\n".join([*("  ".join(line).rstrip() for line in zip(*columns, strict=True)), section.note]).rstrip()


def as_text(job: Mapping[str, Any], most_rows: int | None) -> str:
    notices = [textwrap.fill(notice, LINE, subsequent_indent="  ") for notice in _notices(job)]
    return "\n\n".join([_heading(job), *map(text_table, _sections(job, most_rows)), *notices])


def _html_table(section: Section) -> str:
    def line(tag: str, values: Sequence[Any]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(_cell(value))}</{tag}>" for value in values) + "</tr>"

    body = "".join(line("td", row) for row in section.rows)
    note = f"<p>{section.note}</p>" if section.note else ""
    return f"<table><thead>{line('th', section.header)}</thead><tbody>{body}</tbody></table>{note}"


def as_html(job: Mapping[str, Any], pngs: Mapping[str, bytes]) -> str:
    parts = [f"<p><b>{escape(_heading(job))}</b></p>", *map(_html_table, _sections(job, ROWS_AT_A_GLANCE))]
    parts += [f"<p>{escape(notice)}</p>" for notice in _notices(job)]
    parts += [
        f'<img alt="{escape(n)}" src="data:image/png;base64,{b64encode(png).decode()}">' for n, png in pngs.items()
    ]
    # The classes keep a notebook from typesetting a name with dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

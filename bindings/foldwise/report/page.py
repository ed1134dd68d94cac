"""report.html: one file that needs no network and runs no script."""

import base64
import math
from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined

from foldwise.report import contents, prose
from foldwise.report.section import Chart, Listing
from foldwise.report.style import FULL_WIDTH, styled, to_svg
from foldwise.report.wording import name_some, split_settings
from foldwise.studies.analysis import Results
from foldwise.studies.folder import REPORT

_LISTED_ROWS = 60


def _spell_cell(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or 1e-3 <= abs(value) < 1e5 else f"{value:.2e}"
    return str(value)


def _lay_out(part: str | Chart | Listing, drawings: dict[str, str]) -> dict[str, Any]:
    """What the template needs to know about a part. A chart is also added to the drawings."""
    if isinstance(part, str):
        return {"kind": "text", "text": part}
    if isinstance(part, Chart):
        drawings[f"figures/{part.name}.svg"] = svg = to_svg(part.figure)
        # As an image, a drawing keeps its identifiers and styles to itself.
        data = base64.b64encode(svg.encode()).decode()
        width = min(100, round(100 * part.figure.get_figwidth() / FULL_WIDTH))
        return {"kind": "chart", "data": data, "width": width, "caption": part.caption}
    frame, n_more = part.frame.head(_LISTED_ROWS), len(part.frame) - _LISTED_ROWS
    return {
        "kind": "table",
        "caption": part.caption + f" {n_more:,} more rows are not shown." * (n_more > 0),
        "headings": list(frame.columns),
        "is_number": list(map(pd.api.types.is_numeric_dtype, frame.dtypes)),
        "rows": [list(map(_spell_cell, row)) for row in frame.itertuples(index=False)],
    }


def write_report(results: Results, tables: dict[str, pd.DataFrame]) -> dict[str, str]:
    """The page and its figures, by the names of their files."""
    summary, drawings = results.summary, dict[str, str]()
    with styled():
        sections = [
            (section.title, [_lay_out(part, drawings) for part in section.parts])
            for section in contents.list_sections(results, tables)
        ]
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = files("foldwise.report").joinpath("page.html").read_text("utf-8")
    page = environment.from_string(template).render(
        study=results.study,
        outcome=results.table.outcome,
        fingerprint=summary["fingerprint"],
        headline=prose.write_headline(summary),
        answer=list(prose.write_answer(summary)),
        warnings=[finding.text for finding in results.table.warnings if finding.kind == "leak"],
        sections=sections,
        model=summary["model"],
        title=results.model.title,
        settings="; ".join(filter(None, split_settings(summary["model"]["settings"]))),
        features=name_some(summary["model"]["features"]),
        limits=list(prose.write_limits(results)),
        methods=contents.write_methods(results),
    )
    return {REPORT: page + "\n", **drawings}

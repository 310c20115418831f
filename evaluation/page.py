"""The report as one HTML page, with its plots and crops inside it."""

from base64 import b64encode
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from resight.evaluation.figures import Figures
from resight.evaluation.plots import plots
from resight.evaluation.tables import tables
from resight.memory.store.times import format_seconds


def render(report: Figures) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters.update(base64=lambda data: b64encode(data).decode(), time=format_seconds)
    template = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        report=report, tables=tables(report), plots=plots(report)
    )

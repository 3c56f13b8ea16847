"""Rendering of a paper's results as one self-contained HTML page."""

import base64
import io

import jinja2
from matplotlib.figure import Figure

from headwise.experiments.papers import plots
from headwise.experiments.papers.context import ExperimentContext, SearchBudget
from headwise.experiments.papers.report_tables import build_tables, format_metric
from headwise.experiments.papers.results import PaperResults, select_rows


def render_report(
    template_name: str, context: ExperimentContext, results: PaperResults, dataset_size: int
) -> str:
    """Render a template from `templates/`, escaping all values.

    `dataset_size` is the number of labelled heads before the papers' subset was selected.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters.update(
        build_tables=build_tables,
        encode_png=_encode_png,
        format_metric=format_metric,
        select_rows=select_rows,
    )
    return environment.get_template(template_name).render(
        context=context,
        dataset_size=dataset_size,
        is_quick_run=context.budget != SearchBudget(),
        sections=results.sections,
        claims=results.claims,
        plots=plots,
        **results.template_values,
    )


def _encode_png(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100, metadata={"Software": None})
    return base64.b64encode(buffer.getvalue()).decode("ascii")

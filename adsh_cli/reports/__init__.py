"""Tables and figures, built from the database alone."""

from adsh_cli.reports.build import build_report
from adsh_cli.reports.formats import FORMATS, choose_format, render
from adsh_cli.reports.formats.spreadsheet import cell_frame
from adsh_cli.reports.model import Report
from adsh_cli.reports.tables import report_tables

__all__ = ["FORMATS", "Report", "build_report", "cell_frame", "choose_format", "render", "report_tables"]

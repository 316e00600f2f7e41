"""What a job ends with: its figures, a page for the site engineer, its pictures and a time-lapse."""

from hardpan.studies.workspace.report.page import write_workspace_report
from hardpan.studies.workspace.report.summary import summarise_workspace, summary_table

__all__ = ["summarise_workspace", "summary_table", "write_workspace_report"]

"""A report as a table in a terminal, as text for other tools, and as a web page."""

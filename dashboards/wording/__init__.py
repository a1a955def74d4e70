"""Results of the batch side in sentences and tables, which the terminal, Markdown and HTML share."""

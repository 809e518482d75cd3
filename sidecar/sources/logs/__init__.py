"""Logs as a source: text to blocks of lines, lines to records, records to facts."""

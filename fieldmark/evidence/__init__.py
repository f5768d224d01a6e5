"""The evidence core: rows, their keys, the vote, lessons, tracing and the audit. It knows no task."""

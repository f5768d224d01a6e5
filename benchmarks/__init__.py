"""The measurements behind docs/results.md. Each part prints Markdown, and keeps its runs in runs/bench."""

"""Results as plain data, and as pages, pictures and terminal text. Nothing here knows a model."""

"""Reading and writing files: tables, photos, downloads, the feature store, and the errors that bad input raises."""

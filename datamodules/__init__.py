"""Files to batches: readers, the feature store and the DataModules."""

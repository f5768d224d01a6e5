"""The vote of regions: a photo's class is the weighted labels of training photos' parts, and nothing else."""

"""Checking a caption against its photo: Hendricks et al. 2018, section 4.2."""

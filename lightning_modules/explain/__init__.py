"""Grounded explanations of a class: Hendricks et al. 2018, section 3."""

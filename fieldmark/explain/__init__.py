"""Grounded explanations of a class: "Grounding Visual Explanations", Hendricks et al. 2018, section 3."""

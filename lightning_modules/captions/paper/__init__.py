"""The phrase critic on FOIL, and its baseline: Hendricks et al. 2018, section 4.2."""

"""Grounded explanations of a class: "Grounding Visual Explanations", Hendricks et al. 2018, section 3.

paper/       the method as written; equations.py has eq. 1 to 5
extensions/  what we add: the classifier, priors on claims, mending, doubts, and thresholds chosen on dev
evaluation/  the judges, CNP and CS, and keypoints
module.py    `Explainer`; stages/ has the other LightningModules
predictor.py inference: `analysis.py` looks at a photo, and `selection.py` chooses its sentence
"""

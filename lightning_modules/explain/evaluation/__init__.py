"""Measuring explanations against people's captions, attribute labels and keypoints."""

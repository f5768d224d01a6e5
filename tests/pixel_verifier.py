"""A verifier that knows the drawn flowers by their pixels."""

import numpy as np
import torch

RGB = {"red": (255, 0, 0), "blue": (0, 0, 255), "white": (255, 255, 255), "yellow": (255, 255, 0), "black": (0, 0, 0)}
PETALS = {"Poppy": "red", "Iris": "blue", "Aster": "white"}


def amount(image, colour):
    return (np.asarray(image.convert("RGB")) == RGB[colour]).all(axis=2).mean()


class PixelVerifier:
    """Knows the drawn flowers by their pixels. It denies any question that has one of the `denied` words."""

    denied = ()

    def __init__(self, image=None):
        self.image = image

    def look(self, image, detail=1.0):
        return PixelVerifier(image)

    def choose(self, questions):
        return [
            torch.tensor([9.0 * (answer == self.best(question.text)) for answer in question.answers]).log_softmax(0)
            for question in questions
        ]

    def best(self, text):
        if text.startswith("what color"):
            colours = ["yellow", "black"] if "cent" in text else PETALS.values()
            return max(colours, key=lambda colour: amount(self.image, colour))
        if text.startswith("how many"):
            return "4"
        absent = [colour for colour in RGB if not amount(self.image, colour)]
        return "no" if any(word in text for word in (*absent, *self.denied)) else "yes"

    def answer(self, questions, count):
        answers = {"petals": -1.0, "centre": -1.5, "top": -1.5, "flower": -2.0, "petal": -3.0, "all of it": -2.0}
        return [answers for _ in questions]


def use_pixel_verifier(patch):
    for module in ("lightning_modules.explain_describe", "captions.claims.verifiers"):
        patch.setattr(f"fieldmark.{module}.load_verifier", lambda *_: PixelVerifier())

import logging
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
from PIL import Image

from fieldmark.check_device.tiny_models import save_matcher, save_verifier
from fieldmark.encoders import pretrained
from fieldmark.encoders.int8_layers import VOCABULARY, Int8Linear, round_layers
from fieldmark.encoders.verifiers.detector import DetectorView
from fieldmark.encoders.verifiers.loading import announce_download, load_as, load_verifier
from fieldmark.encoders.verifiers.matcher import SOFTER, Matcher
from fieldmark.encoders.verifiers.protocol import COUNTS, Question
from fieldmark.encoders.vision.grounder import OwlViT
from fieldmark.encoders.vision.pixels import as_pixels
from fieldmark.encoders.vision.scene import Regions
from fieldmark.io.errors import InputError
from tests.claim_standins import tiny_chat, tiny_qwen

CPU = torch.device("cpu")
IMAGE = Image.effect_mandelbrot((50, 40), (-2, -1, 1, 1), 20).convert("RGB")
QUESTIONS = [Question("is there a dog?"), Question("is the zebra red?"), Question("how many?", COUNTS)]


@pytest.fixture(scope="module")
def blip(tmp_path_factory):
    return load_verifier(*pretrained.pin(str(save_verifier(tmp_path_factory.mktemp("blip")))), CPU, "float32")


@torch.no_grad()
def test_blip_answers_as_transformers_does(blip):
    pixels, view = as_pixels([IMAGE], 32, OwlViT.MEAN, OwlViT.STD), blip.look(IMAGE)
    chosen = view.choose(QUESTIONS)
    assert not torch.allclose(chosen[0], chosen[1], atol=1e-3)
    for question, ours in zip(QUESTIONS, chosen, strict=True):
        ids = blip.tokenizer(question.text, return_tensors="pt")["input_ids"]
        theirs = blip.model.generate(ids, pixels, max_new_tokens=1, output_logits=True, return_dict_in_generate=True)
        logits = theirs.logits[0][0, blip.tokenizer.convert_tokens_to_ids(list(question.answers))]
        torch.testing.assert_close(ours, logits.log_softmax(dim=0), atol=1e-4, rtol=0)
    beams = blip.model.generate(ids, pixels, max_new_tokens=5, num_beams=3, length_penalty=0.0)
    _, together = view.answer(["what is the red horse?", question.text], 3)
    assert next(iter(together)) == blip.tokenizer.decode(beams[0, 1:], skip_special_tokens=True)
    assert together == pytest.approx(view.answer([question.text], 3)[0], abs=1e-4)


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="int8 needs an x86 CPU")
def test_in_int8_blip_answers_nearly_alike_and_no_question_moves_another(blip):
    rounded = load_verifier(*pretrained.pin(blip.model.name_or_path), CPU, "int8")
    exact, together = (torch.cat(each.look(IMAGE).choose(QUESTIONS)) for each in (blip, rounded))
    assert 0 < (together - exact).abs().mean() < 0.1 * exact.std()
    alone = torch.cat([rounded.look(IMAGE).choose([question])[0] for question in QUESTIONS])
    torch.testing.assert_close(alone, together, atol=1e-5, rtol=0)
    assert len(rounded.look(IMAGE).answer(["what is there?"], 3)[0]) > 1


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="int8 needs an x86 CPU")
@torch.no_grad()
def test_a_vocabulary_that_two_layers_share_is_rounded_for_both():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Embedding(VOCABULARY, 64), torch.nn.Linear(64, VOCABULARY))
    model[1].weight, ids = model[0].weight, torch.tensor([[5, 5000, VOCABULARY - 1]])
    exact = model(ids)
    round_layers(model)
    assert not list(model.parameters())
    torch.testing.assert_close(model(ids), exact, atol=0.6, rtol=0)
    assert model[1](torch.zeros(1, 64)).isfinite().all()


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="int8 needs an x86 CPU")
@torch.no_grad()
def test_with_seven_bits_an_outlier_does_not_wipe_out_its_row(monkeypatch):
    monkeypatch.setattr("fieldmark.encoders.int8_layers.int8_max_level", lambda: 63)
    torch.manual_seed(0)
    linear, x = torch.nn.Linear(256, 8), torch.randn(2, 20, 256)
    linear.weight[3, 0], x[..., 0] = 10, 0
    torch.testing.assert_close(Int8Linear(linear)(x), linear(x), atol=0.05, rtol=0)


@torch.no_grad()
def test_the_matcher_scores_as_transformers_does(tmp_path):
    matcher = load_as(Matcher, *pretrained.pin(str(save_matcher(tmp_path))), CPU, "float32")
    texts = ["red dog", "the cat " * 40]
    ids = matcher.tokenizer(texts, padding="max_length", truncation=True, max_length=16, return_tensors="pt").input_ids
    theirs = matcher.model(ids, as_pixels([IMAGE], 32, [0.5] * 3, [0.5] * 3)).logits_per_image[0]
    ours = [yes - no for yes, no in matcher.look(IMAGE).choose(list(map(Question, texts)))]
    torch.testing.assert_close(torch.stack(ours) * SOFTER, theirs, atol=1e-5, rtol=0)


@torch.no_grad()
def test_a_chat_model_answers_as_it_does_to_the_whole_prompt(tmp_path):
    chat = load_verifier(*pretrained.pin(str(tiny_chat(tmp_path))), CPU, "float32")
    view = chat.look(IMAGE)
    for question, ours in zip(QUESTIONS[:2], view.choose(QUESTIONS[:2]), strict=True):
        prompt = f"<s>user <image> {question.text.capitalize()} Answer yes or no. assistant"
        logits = chat.model(**chat.processor(text=prompt, images=IMAGE, return_tensors="pt")).logits[0, -1]
        yes, no = (logits[chat.tokenizer.convert_tokens_to_ids([a, a.title()])].logsumexp(0) for a in ("yes", "no"))
        assert float(ours[0] - ours[1]) == pytest.approx(float(yes - no), abs=1e-4)
    assert 2 not in chat.prompt("is there an <image>?", "")
    assert len(view.answer(["what is there?"], 3)[0]) > 1


@torch.no_grad()
def test_qwen_answers_about_each_photo_as_if_it_had_seen_no_other(tmp_path):
    chat = load_verifier(*pretrained.pin(str(tiny_qwen(tmp_path))), CPU, "float32")
    images = [IMAGE.resize(size) for size in ((56, 56), (280, 168), (112, 224))]
    prompt = "user <|vision_start|><|image_pad|><|vision_end|>Is there a dog? Answer yes or no. assistant"
    expected = []
    for image in images:
        logits = chat.model(**chat.processor(text=prompt, images=[image], return_tensors="pt")).logits[0, -1]
        expected.append(torch.stack([logits[chat.first_tokens(a)].logsumexp(0) for a in ("yes", "no")]).log_softmax(0))

    views = [chat.look(image) for image in images]
    torch.testing.assert_close([view.choose(QUESTIONS)[0] for view in views], expected, atol=1e-4, rtol=0)
    with ThreadPoolExecutor(3) as pool:
        shared = list(pool.map(lambda image: chat.look(image).choose(QUESTIONS)[0], images * 4))
    torch.testing.assert_close(shared, expected * 4, atol=1e-4, rtol=0)


def test_the_detector_counts_instances_and_not_boxes():
    boxes = torch.tensor([[0, 0, 0.4, 0.4], [0.01, 0, 0.4, 0.4], [0.5, 0.5, 1, 1], [0, 0.6, 0.2, 1]])
    regions = Regions(boxes, torch.tensor([[2.0], [1.9], [1.8], [-5.0]]), torch.zeros(4), torch.ones(4))
    view = DetectorView(SimpleNamespace(embed=lambda things: torch.ones(len(things), 1)), regions)
    there, count, other = view.choose([Question("", thing="dog"), Question("", COUNTS, "dog"), Question("is it red?")])
    assert float(there[0] - there[1]) == pytest.approx(2.0)
    assert COUNTS[count.argmax()] == "2"
    assert other[0] == other[1]
    assert view.locate(["dog"]) == [boxes[0].tolist()]


def test_another_kind_of_model_is_refused(encoder):
    with pytest.raises(InputError, match="cannot verify"):
        load_verifier(*pretrained.pin(str(encoder)), CPU)


def test_a_download_is_announced_with_its_size(monkeypatch, caplog):
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", lambda url: SimpleNamespace(size=1_538_800_584))
    with caplog.at_level(logging.WARNING):
        announce_download("someone/model", "0" * 40)
        assert "Downloading someone/model (1.5 GB)" in caplog.text
        caplog.clear()
        monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: "model.safetensors")
        announce_download("someone/model", "0" * 40)
        assert not caplog.text

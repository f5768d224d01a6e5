"""Tiny chat verifiers, and a verifier that answers from a script."""

import json
import string

SIZE = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
WORDS = ["yes", "no", "many", "is", "there", "the", "dog", "cat", "horse", "red", "blue", "green", "black", "white"]


def tiny_chat(folder):
    """A LLaVA with random weights, a token for each word that it knows, and a chat template."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    tokens = ["<unk>", "<s>", "<image>", "user", "assistant", "Yes", "No", *WORDS, *string.digits]
    words = Tokenizer(models.WordLevel({token: i for i, token in enumerate(tokens)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    special = {"unk_token": "<unk>", "bos_token": "<s>", "extra_special_tokens": {"image_token": "<image>"}}
    template = (
        "<s>user {% for part in messages[0].content %}{{ part.text or '<image> ' }}{% endfor %}"
        "{% if add_generation_prompt %} assistant{% endif %}"
    )
    transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32),
        transformers.PreTrainedTokenizerFast(tokenizer_object=words, **special),
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=template,
    ).save_pretrained(folder)
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(**SIZE, image_size=32, patch_size=8),
        text_config=transformers.LlamaConfig(**SIZE, vocab_size=len(tokens), initializer_range=0.3),
        image_token_index=2,
    )
    torch.manual_seed(0)
    transformers.LlavaForConditionalGeneration(config).save_pretrained(folder)
    return folder


def tiny_qwen(folder):
    """A Qwen2-VL, with its files as its makers publish them. A photo's size changes the positions of what follows."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    marks = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>", "<|video_pad|>"]
    tokens = ["<unk>", *marks, "user", "assistant", "Yes", "No", *WORDS, *string.digits]
    words = Tokenizer(models.WordLevel({token: i for i, token in enumerate(tokens)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, unk_token="<unk>")
    tokenizer.add_special_tokens({"additional_special_tokens": marks})
    tokenizer.chat_template = (
        "user {% for part in messages[0].content %}{{ part.text or '<|vision_start|><|image_pad|><|vision_end|>' }}"
        "{% endfor %} assistant"
    )
    tokenizer.save_pretrained(folder)
    pixels = {"image_processor_type": "Qwen2VLImageProcessor", "processor_class": "Qwen2VLProcessor"}
    (folder / "preprocessor_config.json").write_text(json.dumps(pixels | {"min_pixels": 3136, "max_pixels": 100_000}))
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
    text = {"vocab_size": len(tokens), "num_key_value_heads": 2, "rope_parameters": rope, "initializer_range": 0.3}
    config = transformers.Qwen2VLConfig(
        text_config=SIZE | text,
        vision_config={"depth": 1, "embed_dim": 16, "hidden_size": 16, "num_heads": 2},
        **{"vision_start_token_id": 1, "image_token_id": 2, "vision_end_token_id": 3, "video_token_id": 4},
    )
    torch.manual_seed(0)
    transformers.Qwen2VLForConditionalGeneration(config).save_pretrained(folder)
    return folder


class Agreeing:
    """A matcher to which every caption fits, unless it has one of the `unfit` words."""

    def __init__(self, unfit=()):
        self.unfit, self.asked = unfit, []

    def look(self, image):
        return self

    def choose(self, questions):
        import torch

        self.asked += [question.text for question in questions]
        odds = [-7.0 if any(word in question.text for word in self.unfit) else 3.0 for question in questions]
        return [torch.tensor([each, 0.0]).log_softmax(dim=0) for each in odds]


class Scripted:
    """Stands for both models and their views. It says yes to a question unless that has one of the `absent` words.

    `chosen` has its answers to questions of choice, and `named` those to every open question.
    """

    grounder_alone, settings, number_format = False, (), "float32"
    BOX = (0.1, 0.2, 0.5, 1.0)

    def __init__(self, absent=(), chosen=None, named=()):
        import torch

        self.absent, self.chosen, self.named = absent, chosen or {}, named
        self.verifier = self.grounder = self
        self.matcher = Agreeing()
        self.device, self.asked, self.located = torch.device("cpu"), [], []

    def look(self, image):
        return self

    def choose(self, questions):
        import torch

        self.asked += [question.text for question in questions]
        rows = []
        for question in questions:
            usual = "no" if any(word in question.text for word in self.absent) else "yes"
            best = self.chosen.get(question.text, usual)
            rows.append(torch.tensor([8.0 * (answer == best) for answer in question.answers]).log_softmax(dim=0))
        return rows

    def answer(self, questions, count):
        return [{name: -1.0 - place for place, name in enumerate(self.named)} for _ in questions]

    def locate(self, things):
        self.located += things
        return [list(self.BOX) for _ in things]

"""Tiny models of the real classes with seeded random weights, saved as `from_pretrained` reads them."""

from pathlib import Path
from string import ascii_lowercase, digits

from fieldmark.check_device.tiny_data import FILLERS, RIGHT, TOPICS, WRONG

BLIP_WORDS = [
    "yes",
    "no",
    "many",
    "is",
    "there",
    "the",
    "dog",
    "cat",
    "horse",
    "red",
    "blue",
    "green",
    "black",
    "white",
]


def save_encoder(folder: Path, head: bool = True, *, reader: bool = False) -> Path:
    """A BERT that knows the words of `qa_rows`. With `head` it is a reranker, unless it is a `reader`."""
    import torch
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", RIGHT, WRONG, *TOPICS, *FILLERS]
    config = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=32,
        num_labels=1,
    )
    kind = transformers.BertForSequenceClassification if head else transformers.BertModel
    if reader:
        kind, config.num_labels = transformers.BertForQuestionAnswering, 2
    torch.manual_seed(0)
    kind(config).save_pretrained(folder)
    transformers.BertTokenizer(vocab={word: i for i, word in enumerate(words)}).save_pretrained(folder)
    return folder


def save_grounder(folder: Path) -> Path:
    """An OWL-ViT with 36 regions, whose tokenizer knows letters only."""
    import torch
    import transformers

    word_ends = [f"{letter}</w>" for letter in ascii_lowercase]
    tokens = ["!", *ascii_lowercase, *word_ends, "<|startoftext|>", "<|endoftext|>"]
    size = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = {"vocab_size": len(tokens), "max_position_embeddings": 32, "bos_token_id": 53, "eos_token_id": 54}
    vision = {"image_size": 48, "patch_size": 8}
    config = transformers.OwlViTConfig(text_config=size | text, vision_config=size | vision, projection_dim=16)
    torch.manual_seed(0)
    model = transformers.OwlViTForObjectDetection(config)
    for head in (model.box_head, model.class_head):  # as initialised, they saturate
        for weight in head.parameters():
            torch.nn.init.normal_(weight, std=0.2)
    model.save_pretrained(folder)
    transformers.CLIPTokenizer(vocab={token: i for i, token in enumerate(tokens)}, merges=[]).save_pretrained(folder)
    return folder


def save_backbone(folder: Path) -> Path:
    """A DINOv2 of one layer."""
    import torch
    import transformers

    size = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "mlp_ratio": 2}
    torch.manual_seed(0)
    config = transformers.Dinov2Config(**size, image_size=32, patch_size=2, initializer_range=0.2)
    transformers.Dinov2Model(config).save_pretrained(folder)
    return folder


def save_verifier(folder: Path) -> Path:
    """A BLIP-VQA, which spells out the words that it lacks."""
    import torch
    import transformers

    letters = ascii_lowercase + digits
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[DEC]"]
    tokens = [*special, "?", *BLIP_WORDS, *letters, *(f"##{letter}" for letter in letters)]
    size = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = {"vocab_size": len(tokens), "encoder_hidden_size": 16, "bos_token_id": 5, "sep_token_id": 3}
    config = transformers.BlipConfig(text_config=size | text, vision_config=size | {"image_size": 32, "patch_size": 8})
    torch.manual_seed(0)
    model = transformers.BlipForQuestionAnswering(config)
    for weight in model.parameters():  # as initialised, neither the photo nor the question moves an answer
        if weight.dim() > 1:
            torch.nn.init.normal_(weight, std=0.3)
    model.save_pretrained(folder)
    transformers.BertTokenizer(vocab={token: i for i, token in enumerate(tokens)}).save_pretrained(folder)
    return folder


def save_matcher(folder: Path) -> Path:
    """A SigLIP that knows the verifier's words."""
    import torch
    import transformers

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *BLIP_WORDS]
    size = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = {"vocab_size": len(tokens), "max_position_embeddings": 16, "bos_token_id": 2, "eos_token_id": 3}
    vision = {"image_size": 32, "patch_size": 8}
    torch.manual_seed(0)
    config = transformers.SiglipConfig(text_config=size | text, vision_config=size | vision)
    transformers.SiglipModel(config).save_pretrained(folder)
    transformers.BertTokenizer(vocab={token: i for i, token in enumerate(tokens)}).save_pretrained(folder)
    return folder

"""A tiny reranker of the real class, and data in which even its random weights can find a signal."""

import csv
import random

TOPICS = ["owl", "wren", "tern", "rook", "swan", "lark", "kite", "crow", "gull", "dove", "hawk", "teal"]
FILLERS = ["red", "grey", "nest", "wing", "song", "reed", "moor", "dusk", "flock", "shore"]
RIGHT, WRONG = "indeed", "hardly"


def save_encoder(folder, head=True):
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
    torch.manual_seed(0)
    (transformers.BertForSequenceClassification if head else transformers.BertModel)(config).save_pretrained(folder)
    transformers.BertTokenizer(vocab={word: i for i, word in enumerate(words)}).save_pretrained(folder)
    return folder


def qa_rows(questions=60, seed=0, noise=0.0):
    """Each question has 3 to 5 candidates. The right one says RIGHT, except in a share `noise` of the rows."""
    rng, rows = random.Random(seed), []
    for number in range(questions):
        question = f"{TOPICS[number % 12]} {FILLERS[number // 12 % 10]} {seed}-{number}"
        labels = [1] + [0] * rng.randint(2, 4)
        rng.shuffle(labels)
        for label in labels:
            marker = RIGHT if label != (rng.random() < noise) else WRONG
            rows.append([question, f"{marker} {marker} {' '.join(rng.sample(FILLERS, 2))} {len(rows)}", label])
    return rows


def write_csv(path, rows, header=("question", "answer", "label")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def save_grounder(folder):
    """An OWL-ViT with 36 regions, whose tokenizer knows letters only."""
    import torch
    import transformers

    letters = "abcdefghijklmnopqrstuvwxyz"
    tokens = ["!", *letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    size = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.OwlViTConfig(
        text_config=size
        | {"vocab_size": len(tokens), "max_position_embeddings": 32, "bos_token_id": 53, "eos_token_id": 54},
        vision_config=size | {"image_size": 48, "patch_size": 8},
        projection_dim=16,
    )
    torch.manual_seed(0)
    model = transformers.OwlViTForObjectDetection(config)
    for head in (model.box_head, model.class_head):  # as initialised, they saturate
        for weight in head.parameters():
            torch.nn.init.normal_(weight, std=0.2)
    model.save_pretrained(folder)
    transformers.CLIPTokenizer(vocab={token: i for i, token in enumerate(tokens)}, merges=[]).save_pretrained(folder)
    return folder


def save_backbone(folder):
    import torch
    import transformers

    size = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "mlp_ratio": 2}
    torch.manual_seed(0)
    config = transformers.Dinov2Config(**size, image_size=32, patch_size=2, initializer_range=0.2)
    transformers.Dinov2Model(config).save_pretrained(folder)
    return folder

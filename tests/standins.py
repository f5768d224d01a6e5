"""Tiny models of the real classes, and data in which even their random weights can find a signal."""

import csv
import json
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


def draw_flowers(folder, each=8):
    """Not birds: one caption a photo, in a table whose photos lie beside it."""
    from PIL import Image, ImageDraw

    rng, rows = random.Random(0), []
    folder.mkdir(exist_ok=True)
    for name, petals in {"Poppy": "red", "Iris": "blue", "Aster": "white"}.items():
        for number in range(each):
            centre, (x, y) = rng.choice(["yellow", "black"]), (rng.randint(44, 52) for _ in range(2))
            image = Image.new("RGB", (96, 96), (60, rng.randint(120, 160), 60))
            pen = ImageDraw.Draw(image)
            for across, down in ((-22, 0), (22, 0), (0, -22), (0, 22)):
                pen.circle((x + across, y + down), 17, petals)
            pen.circle((x, y), 13, centre)
            image.save(folder / f"{name} {number}.png")
            caption = rng.choice(["This flower has {} petals and a {} centre.", "The petals are {}, with a {} centre."])
            rows.append([f"{name} {number}.png", name, caption.format(petals, centre)])
    return write_csv(folder / "flowers.csv", rows, ("Photo", "Species", "Description"))


def write_foil(folder):
    """FOIL's official layout. Each photo is one plain colour, which stands for one animal."""
    from PIL import Image

    rng = random.Random(0)
    animals = {"dog": (220, 30, 30), "cat": (30, 30, 220), "horse": (30, 200, 30), "cow": (240, 240, 30)}
    crepe = {}
    for split, coco, count in (("train", "train2014", 40), ("test", "val2014", 13)):
        images, rows = [], []
        (folder / "images" / coco).mkdir(parents=True)
        for number in range(1000 * (split == "test"), 1000 * (split == "test") + count):
            animal, name = list(animals)[number % 4], f"COCO_{coco}_{number:012}.jpg"
            shade = tuple(level + rng.randint(-12, 12) for level in animals[animal])
            Image.new("RGB", (60 + number % 41, 48), shade).save(folder / "images" / coco / name)
            images.append({"id": number, "file_name": name})
            for place, text in enumerate(("A {} in a field.", "The brown {} is asleep.")):
                shared = {"id": 2 * number + place, "image_id": number}
                rows.append(
                    shared | {"caption": text.format(animal), "foil": False, "foil_word": "ORIG", "target_word": "ORIG"}
                )
                for other in rng.sample([other for other in animals if other != animal], place + 1):
                    rows.append(
                        shared
                        | {"caption": text.format(other), "foil": True, "foil_word": other, "target_word": animal}
                    )
            if split == "test":
                crepe[number] = {
                    "filename": f"{number:012}.jpg",
                    "caption": f"A {animal}.",
                    "negative_caption": f"A {other}.",
                }
        document = {"images": images, "annotations": rows}
        (folder / f"foilv1.0_{split}_2017.json").write_text(json.dumps(document))
    (folder / "sugarcrepe").mkdir()
    (folder / "sugarcrepe" / "replace_obj.json").write_text(json.dumps(crepe))
    return folder

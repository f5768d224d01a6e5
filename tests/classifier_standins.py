"""Tiny image classifiers, each with the processor's settings that its family is published with."""

import json
from pathlib import Path

FAMILIES = {
    "resnet": (
        {"embedding_size": 8, "hidden_sizes": [8], "depths": [1]},
        {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 32, "crop_pct": 0.875},
    ),
    "mobilevit": (
        {"hidden_sizes": [8, 8, 8], "neck_hidden_sizes": [8] * 7, "num_attention_heads": 2, "image_size": 64},
        {"image_processor_type": "MobileViTImageProcessor", "size": 72, "crop_size": 64, "do_flip_channel_order": True},
    ),
    "efficientnet": (
        {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128, "image_size": 64},
        {"image_processor_type": "EfficientNetImageProcessor", "size": {"height": 64, "width": 64}, "resample": 0},
    ),
}


def save_classifier(family, labels, **settings):
    import torch
    import transformers

    sizes, processor = FAMILIES[family]
    config = transformers.AutoConfig.for_model(family, **sizes, id2label=dict(enumerate(labels)), **settings)
    torch.manual_seed(0)
    model = transformers.AutoModelForImageClassification.from_config(config)
    for layer in model.modules():  # as initialised, the pixels hardly move the answer
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.reset_parameters()
            layer.momentum = None
        elif isinstance(layer, torch.nn.Linear | torch.nn.Conv2d):
            layer.reset_parameters()
    model.train()(torch.rand(16, 3, 1, 1) + torch.rand(16, 3, 64, 64))
    model.save_pretrained(family)
    Path(family, "preprocessor_config.json").write_text(json.dumps(processor))
    return family

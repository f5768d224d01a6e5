"""The peer of `rank`, as a script: `crossencoder.py MODEL SETTING FOLDER_FOR_EXPORTS`.

It reads a JSON list of [question, answer] from each line of stdin, and prints their scores. It imports nothing of
Fieldmark, since the ONNX and OpenVINO backends need an older transformers.
"""

import json
import sys
from pathlib import Path

import sentence_transformers
import torch
from sentence_transformers import CrossEncoder


def load(source: str, setting: str, folder: Path) -> CrossEncoder:
    if setting == "defaults":
        return CrossEncoder(source)
    if setting == "torch":
        native = torch.cpu.get_capabilities().get("avx512_bf16")
        return CrossEncoder(source, model_kwargs={"dtype": "bfloat16" if native else "float32"})
    backend, _, variant = setting.partition("-")
    file = f"onnx/model_{variant}.onnx" if variant else "openvino/openvino_model.xml"
    if not (folder / file).exists():
        model = CrossEncoder(source, backend=backend)
        model.save_pretrained(str(folder))
        if variant == "O3":
            sentence_transformers.export_optimized_onnx_model(model, "O3", str(folder))
        elif variant == "int8":
            instructions = "avx512_vnni" if torch.cpu.get_capabilities().get("avx512_vnni") else "avx2"
            sentence_transformers.export_dynamic_quantized_onnx_model(
                model, instructions, str(folder), file_suffix=variant
            )
    return CrossEncoder(str(folder), backend=backend, model_kwargs={"file_name": file})


def main(source: str, setting: str, folder: str) -> None:
    model = load(source, setting, Path(folder))
    for pairs in map(json.loads, sys.stdin):
        if setting == "defaults":
            scores = model.predict(pairs).tolist()
        else:
            order = sorted(range(len(pairs)), key=lambda i: len("".join(pairs[i])))
            found = dict(zip(order, model.predict([pairs[i] for i in order], batch_size=16).tolist(), strict=True))
            scores = [found[i] for i in range(len(pairs))]
        print("scores:", json.dumps(scores), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

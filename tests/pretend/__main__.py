"""`python -m tests.pretend [--models qa] [--precisions fp16]` is `make check-device` on the pretend accelerator."""

import json
import sys

from fieldmark.check_device.command import main
from tests.pretend import accelerator, device

accelerator.register()
main(["--accelerator", device.NAME, *sys.argv[1:]])
classes = {f"{kind.__module__}.{kind.__name__}" for module in accelerator.exercised for kind in module.__mro__}
print(json.dumps({"exercised": sorted(classes), "loss_scales": accelerator.loss_scales}))

"""The pretend device as a Lightning accelerator: `trainer.accelerator=pretend`."""

import torch
from lightning.pytorch.accelerators import AcceleratorRegistry, CPUAccelerator
from lightning.pytorch.plugins import MixedPrecision
from lightning.pytorch.strategies import SingleDeviceStrategy
from lightning.pytorch.trainer.connectors.accelerator_connector import _AcceleratorConnector as Connector

from tests.pretend import device

exercised = set()  # the classes of the LightningModules that have been put on the device
loss_scales = []  # the gradient scaler's, after each fit in 16-mixed


class PretendAccelerator(CPUAccelerator):
    def setup_device(self, _):
        pass

    @staticmethod
    def get_parallel_devices(_):
        return [torch.device(device.NAME, 0)]


class PretendStrategy(SingleDeviceStrategy):
    def model_to_device(self):
        super().model_to_device()
        exercised.add(type(self.lightning_module))

    def on_train_end(self):
        if scaler := getattr(self.precision_plugin, "scaler", None):
            loss_scales.append(scaler.get_scale())


def register():
    """Lightning takes an accelerator that it does not know for a CPU in its strategy, and for CUDA in its autocast."""
    device.register()
    AcceleratorRegistry.register(device.NAME, PretendAccelerator)
    usual_strategy, usual_precision = Connector._choose_strategy, Connector._check_and_init_precision

    def choose_strategy(connector):
        if connector._accelerator_flag == device.NAME:
            return PretendStrategy(connector._parallel_devices[0])
        return usual_strategy(connector)

    def choose_precision(connector):
        if connector._accelerator_flag == device.NAME and str(connector._precision_flag).endswith("-mixed"):
            return MixedPrecision(connector._precision_flag, device.NAME)
        return usual_precision(connector)

    Connector._choose_strategy, Connector._check_and_init_precision = choose_strategy, choose_precision

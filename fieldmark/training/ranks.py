"""The processes of a run: started once, and shared by all its stages."""

from collections.abc import Callable
from typing import TypeVar

from lightning import Fabric, Trainer

from datamodules.io.errors import InputError

T = TypeVar("T")


class Ranks:
    """Joins the process group that `trainer` would form. Each later Trainer finds it there and starts no other."""

    def __init__(self, trainer: Trainer, accelerator: str) -> None:
        self.fabric = None
        if trainer.num_devices * trainer.num_nodes > 1:
            devices = trainer.device_ids if trainer.strategy.root_device.type == "cuda" else trainer.num_devices
            self.fabric = Fabric(accelerator=accelerator, devices=devices, num_nodes=trainer.num_nodes, strategy="ddp")
            self.fabric.launch()
        self.is_first = self.fabric is None or self.fabric.is_global_zero

    def once(self, work: Callable[[], T]) -> T:
        """Do `work` on the first rank when all have arrived, and give all its result."""
        if self.fabric is None:
            return work()
        self.fabric.barrier()
        outcome: T | InputError | None = None
        if self.is_first:
            try:
                outcome = work()
            except InputError as error:
                outcome = error
        shared = self.fabric.broadcast(outcome)
        if isinstance(shared, InputError):
            raise shared if self.is_first else SystemExit(0)  # the first rank reports it, and sets the exit code
        return shared  # type: ignore[return-value]

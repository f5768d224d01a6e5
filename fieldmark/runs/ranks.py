"""The processes of a run: started once, and shared by all its stages."""

from collections.abc import Callable
from datetime import timedelta
from subprocess import Popen
from typing import Self, TypeVar, cast

from lightning import Fabric, Trainer
from lightning.fabric.plugins.environments.slurm import SLURMEnvironment
from lightning.fabric.plugins.environments.torchelastic import TorchElasticEnvironment
from lightning.fabric.strategies.ddp import DDPStrategy

from fieldmark.io.errors import InputError, first_line
from fieldmark.runs import slurm

T = TypeVar("T")

# How long ranks wait for the first one's export, or for the slowest one's share of the cache. torch's default is
# 30 minutes. A rank that dies is noticed sooner: its launcher ends the others.
PATIENCE = timedelta(days=7)


class Ranks:
    """Joins the process group that `trainer` would form. Each later Trainer finds it there and starts no other.

    As a context, it stops the processes that it started if this one fails: they would wait for it without end.
    """

    def __init__(self, trainer: Trainer, accelerator: str) -> None:
        self.fabric = None
        if trainer.num_devices * trainer.num_nodes > 1:
            devices = trainer.device_ids if trainer.strategy.root_device.type == "cuda" else trainer.num_devices
            strategy = DDPStrategy(timeout=PATIENCE)
            self.fabric = Fabric(
                accelerator=accelerator, strategy=strategy, devices=devices, num_nodes=trainer.num_nodes
            )
            try:
                self.fabric.launch()
            except ValueError as error:  # the launcher's tasks and nodes are not the Trainer's
                raise InputError(f"trainer: {first_line(error)}") from None
        self.is_first = self.fabric is None or self.fabric.is_global_zero

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None or self.fabric is None:
            return
        watched: list[Popen[bytes]] = getattr(self.fabric.strategy.launcher, "procs", [])
        children = list(watched)
        watched.clear()  # otherwise Lightning sees them end, and kills this process before it prints its error
        for child in children:
            child.kill()
            child.wait()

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
        return cast(T, shared)


def check_launcher(trainer: Trainer) -> None:
    """Refuse if `srun` or `torchrun` started other processes than one for each device."""
    wanted = trainer.num_devices * trainer.num_nodes
    if TorchElasticEnvironment.detect():
        launcher, started = "torchrun", TorchElasticEnvironment().world_size()
    elif not SLURMEnvironment.detect():
        return
    elif not slurm.is_batch_script():
        launcher, started = "srun", SLURMEnvironment().world_size()
    elif wanted > 1:
        raise InputError(f"Under SLURM, each of the {wanted} devices needs a task. Put srun before the command.")
    else:
        return
    if started != wanted:
        raise InputError(
            f"{launcher} started {started} of this command, but trainer.devices × trainer.num_nodes is {wanted}. "
            "Set trainer.devices to the tasks on a node, and trainer.num_nodes to the nodes."
        )

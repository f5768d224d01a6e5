"""A second torch device, `pretend`, that computes on the CPU and keeps CUDA's rules.

Its tensors are ordinary ones whose storage is CPU memory under another device's name. So views, `.to`, `.numpy()` and
autograd behave as on a GPU, and only the kernels are ours. Registering cannot be undone: use a process of its own.
"""

from functools import cache, partial

import torch
from torch.utils import backend_registration

NAME = "pretend"
IS_POSSIBLE = hasattr(backend_registration, "_setup_privateuseone_for_python_backend")  # private to torch

aten = torch.ops.aten
CPU_KERNEL = torch.DispatchKeySet(torch.DispatchKey.CPU)
AUTOCAST = torch.DispatchKeySet(torch.DispatchKey.AutocastPrivateUse1)

# What CUDA's autocast does to the operations that models of our kind use. The CPU's own lists are shorter.
RECURRENT = "lstm gru lstm_cell gru_cell"
IN_HALF = f"""{RECURRENT} linear matmul mm mv bmm addmm addmv baddbmm einsum conv1d conv2d linalg_vecdot
    scaled_dot_product_attention"""
IN_FLOAT32 = """exp expm1 log log2 log1p pow reciprocal rsqrt softplus layer_norm group_norm cosine_similarity cdist
    logsumexp nll_loss mse_loss kl_div margin_ranking_loss binary_cross_entropy_with_logits softmax log_softmax sum
    prod cumsum norm upsample_bilinear2d upsample_bicubic2d"""

_libraries = []  # a registration lasts as long as its library


class DeviceModule(backend_registration._DummyBackendModule if IS_POSSIBLE else object):
    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]

    def get_rng_state(self, device=None):
        return torch.get_rng_state()

    def set_rng_state(self, state, device=None):
        torch.set_rng_state(state)


def register():
    backend_registration._setup_privateuseone_for_python_backend(NAME, DeviceModule())
    torch.autograd.set_multithreading_enabled(False)
    kernels, fallbacks = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    _libraries.extend([kernels, fallbacks])

    for name in torch._C._dispatch_get_registrations_for_dispatch_key("CPU"):
        if name.startswith("aten::"):
            op = torch._library.utils.lookup_op(name)
            kernels.impl(
                op, partial(op.redispatch, CPU_KERNEL) if only_describes(op) else partial(run, op), "PrivateUse1"
            )
    for op in overloads("convolution convolution_backward"):
        kernels.impl(op, partial(run, op), "PrivateUse1")
    kernels.impl("_copy_from", copy, "PrivateUse1")
    for op in overloads(RECURRENT):
        kernels.impl(op, partial(run_recurrent, op), "AutogradPrivateUse1")
        kernels.impl(op, partial(run_recurrent, op), "PrivateUse1")

    # These two would allocate by the device's own allocator, and a Python backend has none.
    clone, cpu = torch.UntypedStorage.clone, torch.UntypedStorage.cpu
    torch.UntypedStorage.clone = lambda self: disguise(self.host.clone()) if hasattr(self, "host") else clone(self)
    torch.UntypedStorage.cpu = lambda self: self.host.clone() if hasattr(self, "host") else cpu(self)

    fallbacks.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    for op in overloads(IN_HALF):
        kernels.impl(op, partial(run_cast, op, None), "AutocastPrivateUse1")
    for op in overloads(IN_FLOAT32):
        kernels.impl(op, partial(run_cast, op, torch.float32), "AutocastPrivateUse1")
    kernels.impl("binary_cross_entropy", refuse_autocast, "AutocastPrivateUse1")


def overloads(names):
    """Every form of these operations that takes tensors and returns new ones."""
    known = set(torch._C._dispatch_get_all_op_names())
    packets = [getattr(aten, name) for name in names.split()]
    ops = [getattr(packet, overload) for packet in packets for overload in packet.overloads()]
    return [op for op in ops if op.name() in known and not op._schema.is_mutable]


def only_describes(op):
    """Whether it sets a shape and strides and reads no memory, so that the CPU's kernel serves any device."""
    return op.is_view or op.overloadpacket is aten.set_


def is_pretend(value):
    return isinstance(value, torch.Tensor) and not value.is_cpu and not value.is_meta


def to_host(value):
    """The CPU tensor that shares a pretend one's memory, or the CPU for the pretend device."""
    if isinstance(value, torch.device) and value.type == NAME:
        return torch.device("cpu")
    if not is_pretend(value):
        return value
    memory = value.untyped_storage().host
    return torch.empty(0, dtype=value.dtype).set_(memory, value.storage_offset(), value.shape, value.stride())


def disguise(memory):
    storage = torch._C._construct_storage_from_data_pointer(memory.data_ptr(), torch.device(NAME, 0), memory.nbytes())
    storage.host = memory
    return storage


def to_pretend(host, tensor=None):
    """A pretend tensor, `tensor` if it is given, that shares the memory of `host`."""
    tensor = torch._C._acc.create_empty_tensor((0,), host.dtype) if tensor is None else tensor
    place = disguise(host.untyped_storage()), host.storage_offset(), host.shape, host.stride()
    return aten.set_.source_Storage_storage_offset.redispatch(CPU_KERNEL, tensor, *place)


def each(function, value):
    """`function` of every item in nested arguments. torch's own `tree_map` would double the guard's time."""
    if isinstance(value, list | tuple):
        return type(value)([each(function, item) for item in value])
    if isinstance(value, dict):
        return {name: each(function, item) for name, item in value.items()}
    return function(value)


@cache
def signature(op):
    """The names of its arguments, of those that it writes to, and of those that are tensors."""
    arguments = op._schema.arguments
    written = {argument.name for argument in arguments if argument.is_write}
    tensors = {argument.name for argument in arguments if isinstance(argument.type, torch.TensorType)}
    return [argument.name for argument in arguments], written, tensors


def check_devices(op, named):
    """As on CUDA, a CPU tensor may be a scalar operand or an index, and nothing else."""
    exempt = {"batch_sizes"}  # a packed sequence keeps them on the CPU
    if op.overloadpacket in (aten.index, aten._index_put_impl_):
        if not is_pretend(named["self"]):
            raise RuntimeError(f"{op}: a CPU tensor cannot take indices or values that are on {NAME}")
        exempt.add("indices")
    _, written, _ = signature(op)
    for name in named.keys() - exempt:
        for value in named[name] if isinstance(named[name], list | tuple) else [named[name]]:
            if isinstance(value, torch.Generator):
                raise RuntimeError(f"{op}: expected a generator on {NAME}, but it is on the CPU")
            if isinstance(value, torch.Tensor) and value.is_cpu and (value.dim() or name in written):
                raise RuntimeError(f"{op}: expected all tensors on {NAME}, but `{name}` is on the CPU")


def run(op, *args, **kwargs):
    names, _, tensors = signature(op)
    named = dict(zip(names, args, strict=False)) | kwargs
    check_devices(op, named)
    if any(isinstance(named[name], int | float) for name in tensors):  # as in `x % 2`
        op = op.overloadpacket
    originals = {}

    def unwrap(value):
        host = to_host(value)
        originals[id(host)] = value
        return host

    def wrap(host):
        if not isinstance(host, torch.Tensor):
            return host
        original = originals.get(id(host))
        if original is None:
            return to_pretend(host)
        return original if original.shape == host.shape else to_pretend(host, original)  # an `out` may be resized

    host_args, host_kwargs = each(unwrap, (args, kwargs))
    return each(wrap, op(*host_args, **host_kwargs))


def copy(source, target, non_blocking=False):
    to_host(target).copy_(to_host(source).detach())
    return target


def run_recurrent(op, *args):
    """torch would call fused kernels that the CPU lacks. Autograd follows the way there and back."""
    check_devices(op, dict(zip(signature(op)[0], args, strict=True)))
    dtype = args[0].dtype
    result = op(*each(lambda value: value.cpu().float() if is_pretend(value) else value, args))
    return each(lambda value: value.to(NAME, dtype), result)


def run_cast(op, dtype, *args, **kwargs):
    def cast(value):
        is_eligible = is_pretend(value) and value.is_floating_point() and value.dtype != torch.float64
        return value.to(dtype or torch.get_autocast_dtype(NAME)) if is_eligible else value

    with torch._C._ExcludeDispatchKeyGuard(AUTOCAST):
        return op(*each(cast, args), **each(cast, kwargs))


def refuse_autocast(*args, **kwargs):
    raise RuntimeError("binary_cross_entropy is unsafe to autocast")

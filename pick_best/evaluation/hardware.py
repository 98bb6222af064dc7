"""Run a model on the best device in its fastest precision, and leave the model as it was."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from transformers import PreTrainedModel

_DEVICE_FIX = "pass --device cpu (device='cpu')"


def find_device(name: str | None) -> torch.device:
    """Return the named device. The default is a GPU if there is one, and otherwise the CPU."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        probe = torch.ones(1, device=name)
        probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:  # The type depends on the build of torch.
        cause = str(error).strip().split("\n")[0].split(". ")[0].rstrip(".")
        raise ValueError(f"The device {name!r} is not available ({cause:.120}); {_DEVICE_FIX}.") from error
    return probe.device


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without hardware support, bfloat16 is many times slower than float32."""
    if device.type == "cpu":
        # Older releases of torch cannot tell.
        return getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def autocast(device: torch.device, enabled: bool = True) -> torch.autocast:
    """Multiply matrices in bfloat16 until the block ends, if that is fast on `device`."""
    fast = enabled and has_fast_bfloat16(device)
    return torch.autocast(device.type if fast else "cpu", torch.bfloat16, enabled=fast)


@contextmanager
def running_on(model: PreTrainedModel, device: torch.device) -> Iterator[None]:
    """Freeze `model` and move it to `device` until the block ends.

    Half-precision weights that would be slow there are converted to float32, and restored exactly afterwards.
    """
    if any(parameter.is_meta for parameter in model.parameters()):
        raise ValueError("Some of the model's weights are offloaded; load it without a device_map.")
    if len({parameter.device for parameter in model.parameters()}) > 1:
        raise ValueError("The model is spread over several devices; load it without a device_map.")
    slow = {torch.float16} if device.type == "cpu" else set()
    slow |= set() if has_fast_bfloat16(device) else {torch.bfloat16}
    tensors = [(t, t.dtype, t.requires_grad) for t in (*model.parameters(), *model.buffers())]
    modes, first_device = {module: module.training for module in model.modules()}, model.device
    try:
        for tensor, dtype, _ in tensors:
            if dtype in slow:
                tensor.data = tensor.data.float()
        model.eval().requires_grad_(False).to(device)
        yield
    except RuntimeError as error:
        if not any(words in str(error) for words in ("out of memory", "can't allocate memory")):
            raise
        fix = "close other programs" if device.type == "cpu" else _DEVICE_FIX
        raise ValueError(
            f"The device {str(device)!r} ran out of memory; {fix}, or use a smaller model."
        ) from None
    finally:
        model.to(first_device)
        now = (*model.parameters(), *model.buffers())  # Moving a model replaces its buffers.
        for tensor, (_, dtype, trainable) in zip(now, tensors, strict=True):
            tensor.data = tensor.data.to(dtype)
            tensor.requires_grad_(trainable)
        for module, training in modes.items():
            module.training = training


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's random state until the block ends, and then restore the caller's."""
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        torch.default_generator.manual_seed(seed)
        if device.type != "cpu":
            getattr(torch, device.type).set_rng_state(
                torch.Generator(device).manual_seed(seed).get_state(), device
            )
        yield

"""The split pattern of Qwen 3.5. It keeps marks inside words, and transformers and llama.cpp have it built in."""

from ...runtime.members.patterns import QWEN2_PATTERN

QWEN3_5_PATTERN = QWEN2_PATTERN.replace(r"\p{L}+", r"[\p{L}\p{M}]+").replace(r"\s\p{L}", r"\s\p{L}\p{M}")

"""A tiny random model of any architecture in transformers, made by shrinking its default config."""

import inspect
import re
from functools import partial

import torch
import transformers as tf
from transformers.models.auto import modeling_auto

# Of an architecture's classes, the first that one of these tasks names is used, or else the bare model.
TASKS = ("IMAGE_TEXT_TO_TEXT", "SEQ_TO_SEQ_CAUSAL_LM", "SPEECH_SEQ_2_SEQ", "MASKED_LM", "CAUSAL_LM")
MAX_PARAMETERS = 30_000_000

ID_KEY = re.compile(r"\w+_token_(id|index)|(image|im|slice|point|center|newline)_\w*id")
DEPTH_KEY = re.compile(r"(num_)?(hidden|encoder|decoder)_layers|n_layers?|num_layers|depth")
SHORTER = ("unpadded_vocab_size", "vocab_size_per_layer_input")
WIDTHS = (
    r"\w*(intermediate_size|ffn_dim|d_ff|d_inner|n_inner|mlp_dim|feed_forward_size|dff)\w*",
    r"(\w+_)?(hidden_size|hidden_dim|embed_dim|embedding_size|embedding_dim|projection_dim)",
    r"d_model|n_embd|dim|emb_dim|word_embed_proj_dim|lru_width|hidden_size_per_layer_input|codebook_dim",
)
HEAD_WIDTHS = r"(\w+_)?(head_dim|d_kv|d_head|kv_channels|lora_rank)"
EXPERTS = {
    r"\w*(num|n)_(local_|routed_)?experts": 4,
    r"num_experts_per_tok(en)?|moe_top_?k|top_k_experts|moe_k": 2,
}
COUNTS = {
    r"(\w+_)?(attention_heads|key_value_heads|kv_heads|num_heads|n_heads?)": 2,
    r"n_groups?|topk_group|mamba_n_groups|first_k_dense_replace|n_shared_experts": 1,
    r"rotary_dim|\w*(d_state|state_size)": 8,
    r"entity_vocab_size|ngram_vocab_size_base|encoder_hash_byte_group_vocab": 64,
    r"max_position_embeddings": 1024,
    r"num_kv_shared_layers": 0,
}
# Qwen's experimental model has no default for these. Its n-gram layer hashes ids.
MISSING = {
    "indexer_n_heads": 2,
    "indexer_kv_heads": 1,
    "indexer_budget": 8,
    "indexer_compress_ratio": 2,
    "ple_layer_ids": [1],
    "number_of_conv_states": 3,
}


def architectures():
    """The class of each model type that takes token ids, by its name."""
    names = {}
    for mapping in (*(f"MODEL_FOR_{task}_MAPPING_NAMES" for task in TASKS), "MODEL_MAPPING_NAMES"):
        for model_type, name in getattr(modeling_auto, mapping).items():
            names.setdefault(model_type, name if isinstance(name, str) else name[0])
    for model_type, name in sorted(names.items()):
        try:
            cls = getattr(tf, name)
            arguments = inspect.signature(cls.forward).parameters
        except (AttributeError, ImportError):  # It needs a library that is not installed.
            continue
        if "input_ids" in arguments or "decoder_input_ids" in arguments:
            yield model_type, cls


def tiny_models(model_type, cls, tokenizer):
    """Functions that may build the model. Configs tie their sizes together in many ways, so some will fail."""
    for depth in (2, None):
        for width, head_width in ((32, 16), (32, 32), (256, 128), (32, 512)):
            sizes = {**dict.fromkeys(WIDTHS, width), HEAD_WIDTHS: head_width, **EXPERTS, **COUNTS}
            yield partial(_build, model_type, cls, tokenizer, depth, sizes)


def _build(model_type, cls, tokenizer, depth, sizes):
    default = tf.CONFIG_MAPPING[model_type]()
    size = default.get_text_config().vocab_size
    ids = {f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("bos", "eos", "pad")}
    spare = sorted(tokenizer.added_tokens_decoder.keys() - ids.values())

    def shrunk(key, value, settings):
        own_size = settings.get("vocab_size", size)
        layers = [count for name, count in settings.items() if DEPTH_KEY.fullmatch(str(name))]
        limit = next((limit for pattern, limit in sizes.items() if re.fullmatch(pattern, key)), None)
        if key == "per_layer_config" and value and depth:
            return {}
        if isinstance(value, dict) and key != "id2label":
            return {name: shrunk(str(name), inner, value) for name, inner in value.items()}
        if value and "vocab_size" in key and (value == size or key in SHORTER):
            return len(tokenizer)
        if key in ids and own_size == size:
            return ids[key]
        if ID_KEY.fullmatch(key) and type(value) is int and (own_size == size or value >= own_size):
            return ids.setdefault(key, spare[len(ids) % len(spare)])
        if key in MISSING and model_type.startswith("qwen4_exp"):
            return MISSING[key]
        if key == "vocabulary_map":
            return {"<image>": spare[-1], "IMGIMGAZ": spare[-2], "<|extra_200|>": spare[-3]}
        if key.endswith("suppress_tokens"):
            return None
        if depth and isinstance(value, list) and len(value) in layers and len(value) > depth:
            return [value[0], next((item for item in value if item != value[0]), value[0])]
        if depth and type(value) is int and DEPTH_KEY.fullmatch(key):
            return min(value, depth)
        if value is None and re.search("expert|head_dim|key_value_heads", key):
            return limit
        return min(value, limit) if type(value) is int and limit is not None else value

    config = type(default).from_dict(shrunk("", default.to_dict(), {}))
    with torch.device("meta"):
        if sum(tensor.numel() for tensor in cls(config).state_dict().values()) > MAX_PARAMETERS:
            raise MemoryError("The model is still large.")
    torch.manual_seed(0)
    model = cls(config).eval()
    for tensor in model.state_dict().values():  # A table that starts at zero would hide a misplaced row.
        if len(tokenizer) in tensor.shape and not tensor.any():
            tensor.normal_() if tensor.is_floating_point() else tensor.random_(4)
    return model

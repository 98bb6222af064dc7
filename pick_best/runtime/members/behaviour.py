"""Tell the tokenizer classes that do more than their tokenizer.json says from those that do not."""

from inspect import isroutine

from transformers import PreTrainedTokenizerFast

# Classes define these to build their pipeline, to restate its post-processor, or to check their arguments.
_ROUTINE = {
    *("__init__", "_batch_encode_plus", "_encode_plus", "_eventually_correct_t5_max_length", "_post_init"),
    *("_special_token_mask", "_wrap_decode_method_backend_tokenizer", "add_bos_token", "add_eos_token"),
    *("build_inputs_with_special_tokens", "can_save_slow_tokenizer", "convert_from_spm_model"),
    *("create_token_type_ids_from_sequences", "do_lower_case", "get_special_tokens_mask", "mask_token"),
    *("save_vocabulary", "update_post_processor", "vocab_size"),
}
# What these add changes no id and no text unless it is asked for by name.
_ONLY_HELPERS = {"CodeGenTokenizer", "CohereTokenizer", "T5Tokenizer", "VideoPrismTokenizer"}


def added_methods(kind: type, *, helpers: bool = False) -> list[str]:
    """The methods by which a class does what a generic tokenizer cannot, such as tagging languages.

    >>> from transformers import GPT2Tokenizer, WhisperTokenizer
    >>> "set_prefix_tokens" in added_methods(WhisperTokenizer), added_methods(GPT2Tokenizer)
    (True, [])
    """
    ancestors = [
        ancestor
        for ancestor in kind.__mro__
        if ancestor not in PreTrainedTokenizerFast.__mro__
        and not vars(ancestor).get("only_changes_saving")
        and (helpers or ancestor.__name__.removesuffix("Fast") not in _ONLY_HELPERS)
    ]
    defined = {
        name
        for ancestor in ancestors
        for name, value in vars(ancestor).items()
        if isroutine(value) or isinstance(value, property)
    }
    return sorted(defined - _ROUTINE, key=lambda name: (name.startswith("_"), name))

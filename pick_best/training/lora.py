"""Fine-tune an adapted model with LoRA, and keep training its new rows."""

from typing import Any

from transformers import PreTrainedModel


def add_lora(model: PreTrainedModel, **options: Any) -> Any:
    """Wrap an adapted model in a PEFT model that trains LoRA weights and the rows of the new tokens.

    The old rows stay frozen. As with `peft.get_peft_model`, `model` itself is changed.

    >>> from transformers import AutoModelForCausalLM
    >>> model = add_lora(AutoModelForCausalLM.from_pretrained("smollm2-hi"), r=16)

    Args:
        model: A model that `adapt` gave new tokens. It must have been saved, because an adapter finds its base
            model by name.
        **options: Arguments for `peft.LoraConfig`. By default, LoRA is added to all linear layers except the
            output layer.

    Returns:
        An ordinary PEFT model. Give it to TRL's `SFTTrainer` without a `peft_config`.
    """
    try:
        import peft
    except ImportError as error:
        raise ImportError("Fine-tuning with LoRA needs PEFT; run `pip install peft`.") from error
    if not (new_ids := getattr(model.config, "new_token_ids", None)):
        raise ValueError(
            "The model's config lists no new_token_ids; pass a model that `adapt` gave new tokens."
        )
    if not model.name_or_path:
        raise ValueError(
            "The model is not saved, so an adapter could not find its base model; pass output=FOLDER to "
            "`adapt_model`, or call `model.save_pretrained(FOLDER)` first."
        )
    embedding, head = model.get_input_embeddings(), model.get_output_embeddings()
    # PEFT handles a tied output layer by itself.
    layers = [embedding] if head is None or head.weight is embedding.weight else [embedding, head]
    defaults = {
        "target_modules": "all-linear",
        "task_type": "CAUSAL_LM" if model.can_generate() and not model.config.is_encoder_decoder else None,
        "trainable_token_indices": {
            name: new_ids for name, module in model.named_modules() if module in layers
        },
    }
    wrapped = peft.get_peft_model(model, peft.LoraConfig(**{**defaults, **options}))
    if head is not None:  # TRL reads the head's bias, which PEFT's wrapper hides.
        vars(model.get_output_embeddings())["bias"] = head.bias
    return wrapped

"""The next step after adapting: fine-tune with LoRA while the new rows go on learning."""

from typing import Any

from transformers import PreTrainedModel


def add_lora(model: PreTrainedModel, **options: Any) -> Any:
    """Wrap an adapted `model` in a PEFT model that trains LoRA weights and the new rows, and no old row.

    `options` go to `peft.LoraConfig`. As with `peft.get_peft_model`, `model` itself is changed.

    >>> model = add_lora(AutoModelForCausalLM.from_pretrained("gpt2-hi"), r=16)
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
            "The model is not saved, so an adapter would have no base to be loaded on; pass output=FOLDER to "
            "`adapt_model`, or call `model.save_pretrained(FOLDER)` first."
        )
    embedding, head = model.get_input_embeddings(), model.get_output_embeddings()
    # PEFT follows a tie by itself.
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

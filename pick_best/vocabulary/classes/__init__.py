"""Keep the behaviour that transformers' tokenizer classes add to tokenizer.json.

A "named class" is the class of one model family, such as `GPT2Tokenizer`. The "generic class" is
`PreTrainedTokenizerFast`, which does exactly what tokenizer.json says.
"""

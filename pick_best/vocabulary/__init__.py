"""Make and check ordinary tokenizers, the kind that one tokenizer.json describes.

`tools` has the public functions. The other sub-packages hold the steps that those share.
"""

"""All that a saved composite needs in order to run. Saving joins these modules into one file.

So they import only each other, the standard library, numpy, tokenizers, transformers and optional engines,
and no two of them define the same name.
"""

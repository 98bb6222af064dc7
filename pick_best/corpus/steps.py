"""The import path of `TokenizeToParquet` in release 0.1. New code imports it from `pick_best`."""

from ..bulk.steps import TokenizeToParquet as TokenizeToParquet

"""The import path of `TokenizeJob` in release 0.1. New code imports it from `pick_best`."""

from ..bulk.job import TokenizeJob as TokenizeJob

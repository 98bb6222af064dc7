"""setup.cfg holds the rest. Its `find:` could not add the templates, which lie outside the package's folder."""

from setuptools import find_packages, setup

setup(packages=[*find_packages(include=["pick_best", "pick_best.*"]), "pick_best.hub_templates"])

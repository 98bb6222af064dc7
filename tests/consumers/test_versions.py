"""A folder saved under transformers 4.57 or 5 behaves the same under the other, without this package."""

import json
import os
import subprocess

import pytest
import transformers

from tests.consumers import kit, survey

OTHER = os.environ.get("PICK_BEST_OTHER_PYTHON")
pytestmark = pytest.mark.skipif(
    not OTHER, reason="Set PICK_BEST_OTHER_PYTHON to a Python with transformers 4.57."
)
# Beside some models' configs, AutoTokenizer prefers a class of its own.
MODELS = {"gpt": "qwen2", "llama": "mistral", "bert": "modernbert", "t5": "t5"}


def answers(tok):
    return json.loads(json.dumps(survey.survey(tok)))


def composite(name):
    tok = getattr(kit, name)()
    tok.truncation_side, tok.model_max_length = "left", 300
    tok.add_tokens(["snelle"])
    return tok


@pytest.fixture(scope="module")
def there(tmp_path_factory):
    """The folder to which the other version saved, and its report."""
    root = tmp_path_factory.mktemp("versions")
    for name, model_type in MODELS.items():
        composite(name).save_pretrained(root / name)
        (root / name / "config.json").write_text(json.dumps({"model_type": model_type}))
    env = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_MODULES_CACHE": str(root / "modules")}
    subprocess.run([OTHER, "-I", survey.__file__, "saved", *MODELS], cwd=root, env=env, check=True)
    report = json.loads((root / "saved" / "report.json").read_text())
    assert {report["version"][0], transformers.__version__[0]} == {"4", "5"}
    return root / "saved", report


@pytest.mark.parametrize("name", MODELS)
def test_saved_here_and_loaded_there(name, there):
    assert there[1][name] == answers(composite(name))


@pytest.mark.parametrize("name", [*MODELS, *(f"{name}-recomposed" for name in MODELS)])
def test_saved_there_and_loaded_here(name, there):
    folder, report = there
    assert answers(transformers.AutoTokenizer.from_pretrained(folder / name)) == report[name]

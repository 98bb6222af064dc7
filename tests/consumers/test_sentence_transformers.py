import pickle

import numpy as np
import pytest
from datasets import Dataset
from sentence_transformers import (
    SentenceTransformer,
    SentenceTransformerTrainer,
    SentenceTransformerTrainingArguments,
)
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss
from sentence_transformers.sentence_transformer.modules import Pooling, StaticEmbedding, Transformer
from transformers import AutoTokenizer

from tests.consumers import kit


@pytest.fixture
def folder(tmp_path):
    tok = kit.bert()
    tok.save_pretrained(tmp_path / "base")
    kit.model("", "bert", tok).save_pretrained(tmp_path / "base")
    return str(tmp_path / "base")


def test_train_save_and_load(folder, tmp_path):
    model = SentenceTransformer(folder, device="cpu", local_files_only=True)
    anchors, positives = kit.SENTENCES[:3], kit.SENTENCES[3:]
    SentenceTransformerTrainer(
        model,
        SentenceTransformerTrainingArguments(**kit.arguments(tmp_path / "run", 20)),
        Dataset.from_dict({"anchor": anchors, "positive": positives}),
        loss=MultipleNegativesRankingLoss(model),
    ).train()
    assert model.similarity(model.encode(anchors), model.encode(positives)).argmax(1).tolist() == [0, 1, 2]

    model.save(str(tmp_path / "saved"))
    for trusted in (False, True):
        loaded = SentenceTransformer(str(tmp_path / "saved"), device="cpu", trust_remote_code=trusted)
        assert (
            loaded.preprocess(kit.SENTENCES)["input_ids"].tolist()
            == kit.bert()(kit.SENTENCES, padding=True).input_ids
        )
        np.testing.assert_allclose(loaded.encode(kit.SENTENCES), model.encode(kit.SENTENCES), atol=1e-6)


def test_do_lower_case_reaches_every_member_and_is_saved(folder, tmp_path):
    def lowering(path):
        return SentenceTransformer(
            modules=[Transformer(str(path), do_lower_case=True), Pooling(32)], device="cpu"
        )

    texts = ["THE LAZY DOG", "La Langue Française", "DE LUIE HOND"]
    expected = kit.bert()([text.lower() for text in texts]).input_ids
    assert len(kit.members_in(kit.bert(), expected)) >= 3
    assert lowering(folder).tokenizer(texts).input_ids == expected
    assert pickle.loads(pickle.dumps(lowering(folder).tokenizer))(texts).input_ids == expected

    lowering(folder).save(str(tmp_path / "saved"))
    saved = AutoTokenizer.from_pretrained(tmp_path / "saved")
    assert saved(texts).input_ids == expected
    assert lowering(tmp_path / "saved").tokenizer.fingerprint() == saved.fingerprint()


def test_static_embedding_gets_the_composites_ids_and_cannot_save_others(tmp_path):
    tok = kit.bert()
    module = StaticEmbedding(tok, embedding_dim=4)
    expected = tok.encode_flat(kit.SENTENCES, add_special_tokens=False)[0].tolist()
    assert module.num_embeddings == len(tok)
    assert module.preprocess(kit.SENTENCES)["input_ids"].tolist() == expected
    with pytest.raises(ValueError, match="pick-best merge"):
        module.save(str(tmp_path))
    assert not (tmp_path / "tokenizer.json").exists()

import json
import threading
import unicodedata
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import HashingVectorizer

from querypick.common.errors import Cancelled
from querypick.features import ModelError, featurize
from querypick.features.encoders import text, tfidf
from querypick.features.encoders.cache import Cache, Caches
from querypick.features.encoders.class_names import class_texts
from querypick.features.encoders.embedder import Embedder
from querypick.features.encoders.sentences import DEFAULT_DIMENSIONS, DEFAULT_MODEL, load_embedder
from querypick.features.encoders.text import TextEncoder
from querypick.strategies import Run

TEXTS = [f"my card {'still ' * (n % 9)}has not arrived after {n} days" for n in range(70)]
TOPICS = {"cards": ["visa", "debit", "plastic", "chip"], "rates": ["euro", "yen", "exchange", "dollar"]}
FILLERS = ["please", "today", "about", "help", "with", "why", "again", "mine", "the", "some"]


class BagOfWords:
    """A sentence model that knows that a topic's words are related, and counts its work."""

    def __init__(self):
        self.seen = []

    def __call__(self, text):
        self.seen.append(text)
        words = text.split()
        words += [topic for topic, related in TOPICS.items() for word in words if word in related]
        vector = sum(np.random.default_rng(list(word.encode())).normal(size=64) for word in ["", *words])
        return (vector / np.linalg.norm(vector)).astype(np.float32)


def caches():
    return Caches(Cache(2**24), Cache(2**24))


def counting_encoder(**options):
    model = BagOfWords()
    encoder = TextEncoder(Embedder("bag", model), **{"caches": caches(), **options})
    model.seen.clear()
    return encoder, model.seen


def read(table, encoder, labeled=None, **options):
    return featurize(table, labeled, text_model=SimpleNamespace(encoder=lambda run: encoder), **options)


def questions(count):
    rng = np.random.default_rng(0)
    topics = rng.integers(2, size=count)
    words = [[*rng.choice(list(TOPICS.values())[topic], 2), *rng.choice(FILLERS, 4)] for topic in topics]
    return pd.DataFrame({"text": [" ".join(rng.permutation(some)) for some in words]}), topics


def test_counting_by_words_gives_the_ngrams_of_the_whole_text():
    texts = ["a a  b\tcard\nCARD", "我的卡丢了", "Stra\u00dfe \ufb01ne", "\u00a8", "x", "", "\U0001f600 ab"]
    folded = [unicodedata.normalize("NFKC", text).casefold() for text in texts]
    plain = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 4), alternate_sign=False, norm=None)
    assert (tfidf._count_ngrams(texts) != plain.transform(folded)).nnz == 0


def test_the_models_vectors_stand_beside_tfidf():
    table = pd.DataFrame({"text": TEXTS})
    joined, alone = read(table, counting_encoder()[0]), featurize(table)
    assert (joined.encoder, alone.encoder) == ("bag+tfidf", "tfidf")
    assert "embedded with bag, 64 dimensions; TF-IDF" in joined.columns[0].note
    for group, expected in enumerate([np.array(list(map(BagOfWords(), TEXTS))), alone.unlabeled]):
        part = joined.unlabeled[:, joined.column_groups == group]
        np.testing.assert_allclose(
            part / np.linalg.norm(part), expected / np.linalg.norm(expected), atol=1e-6
        )


def test_a_table_without_texts_asks_for_no_model():
    model = SimpleNamespace(encoder=lambda run: pytest.fail("the model was loaded"))
    table = pd.DataFrame({"x": [0.5, np.nan, 2.5, 1.5], "city": ["Oslo", "Lima"] * 2})
    result = featurize(table, text_model=model, classes=["cards", "rates"])
    assert (result.encoder, result.class_similarity) == ("", None)
    assert result.column_groups.tolist() == [0, 1, 1, 0]  # x, the two cities, and x's missing cells


def test_a_later_round_embeds_only_new_texts():
    encoder, seen = counting_encoder()
    read(pd.DataFrame({"text": TEXTS[:60] * 2}), encoder)
    read(pd.DataFrame({"text": TEXTS[10:]}), encoder, pd.DataFrame({"text": TEXTS[:10]}))
    assert sorted(seen) == sorted(TEXTS)


def test_a_later_round_fits_nothing_again(monkeypatch):
    (table, _), (encoder, _) = questions(300), counting_encoder(sample_work=3_000)
    first = read(table, encoder)
    for name in ("tfidf_vectors", "approximate"):
        monkeypatch.setattr(text, name, lambda *_: pytest.fail("fitted again"))
    second = read(table[20:], encoder, table[:20], classes=list(TOPICS))
    np.testing.assert_array_equal(np.vstack([second.labeled, second.unlabeled]), first.unlabeled)


def test_two_models_that_share_a_cache_keep_their_own_vectors():
    cache, model = Cache(2**20), BagOfWords()
    for sign in (1, -1):
        vectors = Embedder("same name", lambda text, sign=sign: sign * model(text)).embed(["a"], Run(), cache)
        np.testing.assert_array_equal(vectors[0], sign * model("a"))


def test_cancelling_keeps_what_was_embedded():
    (encoder, seen), cancel = counting_encoder(), threading.Event()
    run = Run(cancel=cancel, on_progress=lambda *_: cancel.set(), threads=1)
    with pytest.raises(Cancelled):
        encoder.embedder.embed(TEXTS, run, encoder.caches.items)
    assert 0 < len(seen) < len(TEXTS)
    encoder.embedder.embed(TEXTS, Run(), encoder.caches.items)
    assert len(seen) == len(TEXTS)


def test_a_large_pool_is_approximated_from_a_sample():
    (table, _), (encoder, seen) = questions(1_500), counting_encoder(sample_work=6_000)
    result = read(table, encoder)
    assert len(seen) < 120
    assert "the rest approximated" in result.columns[0].note
    vectors, exact = result.unlabeled[:, :64], np.array(list(map(BagOfWords(), table["text"])))
    error = np.square(vectors / np.linalg.norm(vectors, axis=1, keepdims=True) - exact).sum(axis=1).mean()
    assert error < 0.1 * exact.var(axis=0).sum()


def test_a_pool_that_grows_keeps_most_of_its_sample():
    (table, _), (encoder, seen) = questions(1_100), counting_encoder(sample_work=6_000)
    read(table[:1_000], encoder)
    before = len(seen)
    read(table, encoder)
    assert len(set(seen)) == len(seen) < 1.25 * before


@pytest.mark.parametrize("sample_work", [3_000, 10**6])
def test_features_ignore_order_labels_threads_and_the_cache(sample_work):
    table, _ = questions(300)
    table.loc[::50, "text"] = ""
    uncached, cached = (
        counting_encoder(sample_work=sample_work, caches=kept)[0] for kept in (None, caches())
    )
    expected = read(table, uncached, classes=list(TOPICS), run=Run(threads=1))
    read(table[::2], cached)
    order = np.random.default_rng(1).permutation(len(table))
    for split in (280, 200):
        result = read(table.iloc[order[:split]], cached, table.iloc[order[split:]], classes=list(TOPICS))
        np.testing.assert_array_equal(
            np.vstack([result.unlabeled, result.labeled]), expected.unlabeled[order]
        )
        np.testing.assert_array_equal(result.class_similarity, expected.class_similarity[order])


def test_a_large_pool_without_words_is_still_encoded():
    table = pd.DataFrame({"text": [f"{n} + {n * n}" for n in range(200)]})
    result = read(table, counting_encoder(sample_work=1_000)[0], overrides={"text": "text"})
    assert np.isfinite(result.unlabeled).all()
    assert len(np.unique(result.unlabeled, axis=0)) == 200


def test_many_text_columns_share_the_width_of_two():
    table, _ = questions(300)
    result = read(pd.DataFrame(dict.fromkeys("abcd", table["text"])), counting_encoder()[0])
    assert np.bincount(result.column_groups).tolist() == [32, 128] * 4


def test_class_names_point_to_their_texts():
    table, topics = questions(200)
    similarity = read(table, counting_encoder()[0], classes=list(TOPICS)).class_similarity
    assert (similarity.argmax(axis=1) == topics).mean() > 0.95


def test_a_lone_class_is_compared_as_it_is_named():
    table, _ = questions(200)
    similarity = read(table, counting_encoder()[0], classes=["rates"]).class_similarity[:, 0]
    cosines = np.array(list(map(BagOfWords(), table["text"]))) @ BagOfWords()("rates")
    np.testing.assert_allclose(similarity, cosines - cosines.mean(), atol=1e-3)


@pytest.mark.parametrize("with_model", [True, False])
def test_a_description_speaks_for_a_name_that_means_nothing(with_model):
    table, topics = questions(200)
    encoder = counting_encoder()[0] if with_model else TextEncoder()
    assert read(table, encoder, classes=["0", "1"]).class_similarity is None
    descriptions = {"1": " ".join(TOPICS["rates"])}
    similarity = read(table, encoder, classes=["0", "1"], descriptions=descriptions).class_similarity
    assert not similarity[:, 0].any()
    assert (similarity.argmax(axis=1) == topics).mean() > 0.9


def test_names_are_read_as_words():
    names = ["card_arrival", "lostCard", "Sci/Tech", "体育", "no refund"]
    assert class_texts(names, {}) == ["card arrival", "lost Card", "Sci/Tech", "体育", "no refund"]
    assert not any(class_texts(["0", "-1.5", "B", "c12", "LABEL_3", "class A", "Yes", "not_relevant"], {}))


def test_a_folder_without_a_usable_model_is_refused(tmp_path):
    with pytest.raises(ModelError, match="no such folder"):
        load_embedder(str(tmp_path / "absent"))
    with pytest.raises(ModelError, match=r"needs tokenizer\.json"):
        load_embedder(str(tmp_path))
    (tmp_path / "tokenizer.json").write_text("{}")
    (tmp_path / "model.onnx").write_text("not a model")
    with pytest.raises(ModelError, match=r"cannot load the embedding model .*[Pp]rotobuf"):
        load_embedder(str(tmp_path))


@pytest.fixture(scope="module")
def minilm():
    return load_embedder()


@pytest.mark.external
def test_the_real_model_finds_paraphrases_that_share_no_words(minilm):
    texts = [
        "my card was stolen",
        "a thief took the Visa",
        "what is the euro worth",
        "current exchange rates",
    ]
    vectors = minilm.embed(texts, Run())
    assert vectors.shape == (4, 384)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
    assert (vectors @ vectors.T - np.eye(4)).argmax(axis=1).tolist() == [1, 0, 3, 2]


@pytest.mark.external
def test_the_real_model_gives_the_same_bits_with_a_cold_or_warm_cache(minilm):
    table = pd.DataFrame({"text": [*TEXTS, "", "银行卡", "very long " * 5000]})
    cold = read(table, TextEncoder(minilm), run=Run(threads=1))
    cached = TextEncoder(minilm, caches())
    read(table[::3], cached)
    for _ in ("partly warm", "warm"):
        np.testing.assert_array_equal(read(table, cached).unlabeled, cold.unlabeled)


@pytest.mark.external
def test_a_folder_serves_like_the_hub_and_can_ask_for_other_pooling(minilm, tmp_path):
    for name in ("onnx/model.onnx", "tokenizer.json"):
        (tmp_path / Path(name).name).write_bytes((DEFAULT_MODEL.folder() / name).read_bytes())
    mean = minilm.embed(TEXTS[:1], Run())[0]
    np.testing.assert_array_equal(load_embedder(str(tmp_path)).embed(TEXTS[:1], Run())[0], mean)
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    assert 0.2 < load_embedder(str(tmp_path)).embed(TEXTS[:1], Run())[0] @ mean < 0.95


@pytest.mark.external
def test_the_real_model_knows_a_class_by_its_name(minilm):
    texts = [
        "the striker scored twice",
        "shares fell after the merger",
        "she won the marathon",
        "profits rose",
    ]
    result = read(pd.DataFrame({"text": texts}), TextEncoder(minilm), classes=["Sports", "Business"])
    assert result.class_similarity.argmax(axis=1).tolist() == [0, 1, 0, 1]
    assert minilm.dimensions == DEFAULT_DIMENSIONS

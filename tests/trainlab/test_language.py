"""The experiment on a tiny language model."""

import pytest
import torch

from trainlab import language

TEXT = "".join(chr(0x100 + place) for place in range(10 * language.PASSAGE + 5))  # none twice


@pytest.fixture
def short_run(monkeypatch):
    text = language.read_text()[:2000]
    monkeypatch.setattr(language, "read_text", lambda: text)
    monkeypatch.setattr(language, "STEPS", 6)
    monkeypatch.setattr(language, "STEPS_BETWEEN_VALIDATIONS", 2)


def test_the_text_and_the_model_are_as_large_as_the_claims_say():
    text = language.read_text()
    network = language.LanguageModel(len(set(text)), dropout=0)
    assert len(text) == pytest.approx(39_000, rel=0.05)
    assert sum(map(torch.numel, network.parameters())) == pytest.approx(114_000, rel=0.01)


def test_no_character_is_in_two_parts_and_each_passage_is_whole():
    parts = language.split_text(TEXT)
    assert [len(part) for part in parts] == [4, 3, 3]
    passages = torch.cat(parts)
    assert passages.flatten().sort().values.tolist() == list(range(10 * language.PASSAGE))
    assert (passages.diff() == 1).all()


def test_a_batch_is_labelled_with_the_next_characters_of_the_training_text():
    training = language.split_text(TEXT).training
    (batch,) = language.random_batches(training, 1, torch.Generator())
    assert torch.equal(batch.y, batch.x + 1)
    assert torch.isin(batch.y, training).all()


@pytest.mark.parametrize("is_training", [True, False])
@torch.no_grad()
def test_no_score_depends_on_a_later_character(is_training):
    network = language.LanguageModel(5, dropout=0).train(is_training)
    piece = torch.zeros(1, language.CONTEXT, dtype=torch.long)
    edited = piece.index_fill(1, torch.tensor([10]), 3)
    is_changed = ~torch.isclose(network(piece), network(edited), atol=1e-6).all(dim=1)
    assert is_changed[0].tolist() == [False] * 10 + [True] * 22


def test_the_loss_is_the_mean_over_every_character_but_a_passages_first():
    passages = torch.randint(3, (2, language.PASSAGE))
    chances = torch.tensor([0.5, 0.3, 0.2])

    class Unigram(torch.nn.Module):
        def forward(self, pieces):
            return chances.log()[:, None].expand(len(pieces), 3, language.CONTEXT)

    expected = -chances[passages[:, 1:]].log().mean()
    assert language.loss_on(Unigram(), passages) == pytest.approx(float(expected))


def test_the_test_loss_is_of_the_weights_with_the_lowest_validation_loss(short_run, spy):
    losses = iter([3.0, 1.0, 2.0, 9.0])
    weights = []

    def score(network, passages):
        weights.append(network.read_out[1].weight.clone())
        return next(losses)

    parts = spy(language, "split_text")
    scored = spy(language, "loss_on", score)
    result = language.train_language_model(seed=0)
    assert result == {"validation_by_step": {2: 3, 4: 1, 6: 2}, "validation": 1, "test": 9}
    assert [torch.equal(weights[-1], earlier) for earlier in weights[:3]] == [False, True, False]
    assert scored[-1][0][1] is parts[0][2].test


def test_the_remedies_change_the_result_but_not_the_batches(short_run, spy):
    examples = spy(language, "_next_character_examples")
    settings = [{}, {}, {"dropout": 0.2}, {"weight_decay": 3.0}]
    losses, texts = [], []
    for setting in settings:
        examples.clear()
        losses.append(language.train_language_model(seed=1, **setting)["test"])
        texts.append(torch.cat([call[2].x for call in examples]))
    assert losses[0] == losses[1]
    assert len(set(losses)) == 3
    assert all(torch.equal(text, texts[0]) for text in texts)

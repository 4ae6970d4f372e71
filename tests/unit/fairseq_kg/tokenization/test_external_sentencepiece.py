import sentencepiece

from fairseq_kg.tokenization.tokenizers import SentencePieceTokenizer


def test_external_sentencepiece_model_encodes_names_losslessly(data, tmp_path):
    sentencepiece.SentencePieceTrainer.train(
        input=data / "train.en", model_prefix=tmp_path / "external", vocab_size=200, minloglevel=2
    )
    tokenizer = SentencePieceTokenizer(tmp_path / "external.model")
    assert tokenizer.decode(tokenizer.encode(" the tra") + tokenizer.encode("in.")) == "the train."
    assert tokenizer.decode(tokenizer.encode_losslessly("ﬁ東京")) == "ﬁ東京"

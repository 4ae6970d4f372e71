"""Pretrained models: tiny random ones of each family, compared with transformers, and t5-small."""

import json
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import sentencepiece
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

import fairseq_kg
from fairseq_kg.annotation.annotator import Annotator
from fairseq_kg.data.data_bin import ENTITIES_FILE
from fairseq_kg.data.entity_vectors import read_table
from fairseq_kg.decoding.postprocessing import AnnotatedSource, Hypothesis
from fairseq_kg.formats.lines import read_lines
from fairseq_kg.inference.segment_translator import SegmentTranslator
from fairseq_kg.inference.segmentation import split_sentences
from fairseq_kg.modules.hub_model import HubModel
from fairseq_kg.tokenization import tokens
from fixtures.fairseq_models import build_model, save_checkpoint
from kge import InputError, read_graph

EN_DE = {"source_lang": "en", "target_lang": "de"}
FAMILIES = "t5", "marian", "m2m", "nllb"
LINES = ["I am flying to Munich, tomorrow.", "Wałęsa is (here)."]
PUNCTUATION = """it's "a" - b"""
PROMPTS = {"t5": "translate English to German: ", "marian": ">>deu<< "}
LAYER_CONFIG = {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "scale_embedding": True,
    "init_std": 0.3,
}
LAYER_CONFIG |= {
    f"{side}_{key}": value
    for side in ("encoder", "decoder")
    for key, value in (("ffn_dim", 48), ("attention_heads", 2))
}


def train_sentencepiece(lines, path):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_prefix=path, vocab_size=200, character_coverage=1, minloglevel=2
    )
    model = sentencepiece.SentencePieceProcessor(f"{path}.model")
    return f"{path}.model", [
        (model.id_to_piece(index), model.get_score(index)) for index in range(3, len(model))
    ]


def build_tiny_family(family, text, directory):
    """Return a tokenizer and a configuration with the layout of the family's public models."""
    bilingual_lines = [*text["en"], *text["de"], "translate English to German: (x) ZQ123X", PUNCTUATION]
    vocabulary = directory / "pieces.json"

    def write_vocabulary(*pieces):
        vocabulary.write_text(json.dumps({piece: index for index, piece in enumerate(dict.fromkeys(pieces))}))

    if family == "t5":
        symbols = [(symbol, 0.0) for symbol in ("<pad>", "</s>", "<unk>")]
        tokenizer = hf.T5Tokenizer(
            symbols + train_sentencepiece(bilingual_lines, directory / "bilingual_lines")[1], extra_ids=2
        )
        size = {"d_model": 32, "d_kv": 16, "d_ff": 48, "num_layers": 1, "num_heads": 2, "vocab_size": 210}
        prompts = {"translation_en_to_de": {"prefix": PROMPTS["t5"]}}
        return tokenizer, hf.T5Config(**size, decoder_start_token_id=0, task_specific_params=prompts)
    if family == "marian":
        (source, english), (target, german) = (
            train_sentencepiece([*text[code], PUNCTUATION], directory / code) for code in ("en", "de")
        )
        write_vocabulary(
            "</s>", "<unk>", ">>deu<<", ">>nld<<", *(piece for piece, _ in english + german), "<pad>"
        )
        tokenizer = hf.MarianTokenizer(source, target, str(vocabulary))
        pad = tokenizer.pad_token_id
        symbols = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": 0}
        return tokenizer, hf.MarianConfig(
            **LAYER_CONFIG, **symbols, vocab_size=pad + 1, forced_eos_token_id=None
        )
    symbols = ["<s>", "<pad>", "</s>", "<unk>"]
    if family == "m2m":
        model, pieces = train_sentencepiece(bilingual_lines, directory / "bilingual_lines")
        write_vocabulary(*symbols, *(piece for piece, _ in pieces))
        tokenizer = hf.M2M100Tokenizer(str(vocabulary), model, src_lang="en", tgt_lang="de")
    else:
        bpe = Tokenizer(models.BPE())
        bpe.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.Metaspace(), pre_tokenizers.Punctuation()]
        )
        bpe.train_from_iterator(bilingual_lines, trainers.BpeTrainer(vocab_size=200, special_tokens=symbols))
        bpe_model = json.loads(bpe.to_str())["model"]
        merges = list(map(tuple, bpe_model["merges"]))
        tokenizer = hf.NllbTokenizer(bpe_model["vocab"], merges, src_lang="eng_Latn", tgt_lang="deu_Latn")
    return tokenizer, hf.M2M100Config(**LAYER_CONFIG, vocab_size=420)


@pytest.fixture(scope="module", autouse=True)
def conversion_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAIRSEQ_KG_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def model_directories(data, tmp_path_factory):
    text = {language: list(read_lines(data / f"train.{language}"))[:500] for language in ("en", "de")}
    model_directories = {family: tmp_path_factory.mktemp(family) for family in FAMILIES}
    for family, directory in model_directories.items():
        tokenizer, config = build_tiny_family(family, text, tmp_path_factory.mktemp("pieces"))
        torch.manual_seed(0)
        hf.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(directory)
        tokenizer.save_pretrained(directory)
    return model_directories


@pytest.fixture(scope="module")
def pretrained_data_bins(model_directories, inputs, tmp_path_factory):
    small_inputs = replace(inputs, train=inputs.valid, vocab_size=None, hints=True)
    directories = {family: tmp_path_factory.mktemp("bin") for family in FAMILIES}
    for family, output_directory in directories.items():
        fairseq_kg.prepare(
            replace(small_inputs, pretrained=model_directories[family]), "kg", output_directory
        )
    return directories


def run_transformers(model_directories, family, line, reference):
    """Return the source IDs, the target IDs and the target's logits, using only transformers."""
    tokenizer = hf.AutoTokenizer.from_pretrained(model_directories[family])
    prompt = PROMPTS.get(family, "").strip() if family == "marian" else PROMPTS.get(family, "")
    batch = tokenizer(prompt + line, text_target=reference, return_tensors="pt")
    logits = hf.AutoModelForSeq2SeqLM.from_pretrained(model_directories[family])(**batch).logits[0].detach()
    prefix_length = family in ("m2m", "nllb")  # their targets start with a language token
    return batch["input_ids"][0].tolist(), batch["labels"][0, prefix_length:].tolist(), logits[prefix_length:]


def encode_pair(annotator, line, reference="Ich fliege nach München."):
    return annotator.encode_pair(line, next(annotator.link_lines([line])), reference, training=False)


def compute_target_logits(model, source, target):
    return model(torch.tensor([source]), None, torch.tensor([[tokens.EOS, *target[:-1]]]))[0][0].detach()


@pytest.mark.parametrize("family", FAMILIES)
def test_fairseq_model_and_translator_match_transformers(model_directories, pretrained_data_bins, family):
    task, model = build_model(pretrained_data_bins[family], arch="kg_pretrained")
    token_ids, translator = (
        task.annotator.tokenizer.token_ids,
        fairseq_kg.Translator(model_directories[family], precision="float32", **EN_DE),
    )
    for line in LINES:
        source, target = encode_pair(task.annotator, line)
        expected_source, expected_target, logits = run_transformers(
            model_directories, family, line, "Ich fliege nach München."
        )
        assert [
            token_ids.index(tokens.get_token_id(packed)) for packed in tokens.filter_visible(source)
        ] == expected_source
        assert list(map(token_ids.index, target)) == expected_target
        valid_ids = [index for index, piece in enumerate(token_ids) if piece != tokens.PAD]
        actual_logits = compute_target_logits(model, source, target)[
            :, [token_ids[index] for index in valid_ids]
        ]
        torch.testing.assert_close(actual_logits, logits[:, valid_ids], atol=1e-4, rtol=1e-4)
        if family == "marian":
            logits = logits[:, :-1]  # Marian never generates its padding token
        expected = logits.log_softmax(1)[range(len(target)), expected_target].sum().item()
        assert translator._backend.score_hypotheses([source], [target[:-1]]) == pytest.approx(
            [expected], abs=1e-2
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_features_learn_at_the_magnitude_of_the_embeddings(pretrained_data_bins, family):
    encoder = build_model(pretrained_data_bins[family], arch="kg_pretrained")[1].encoder
    step_size = encoder.features.gain * encoder.features.vectors.shape[1] ** 0.5
    assert 64 <= step_size / encoder.stack.embed_tokens.weight.square().mean().sqrt() < 128


@pytest.mark.parametrize("family", FAMILIES)
def test_export_includes_trained_features(pretrained_data_bins, family, tmp_path):
    task, model = build_model(pretrained_data_bins[family], arch="kg_pretrained")
    source, target = encode_pair(task.annotator, LINES[0])

    def compute_log_probability():
        return (
            compute_target_logits(model, source, target)
            .log_softmax(1)[range(len(target)), target]
            .sum()
            .item()
        )

    scores = [compute_log_probability()]
    for weights in (model.encoder.features.projection, model.encoder.features.roles[1:]):
        torch.nn.init.normal_(weights.data)
        scores.append(compute_log_probability())
    assert len({round(score, 2) for score in scores}) == 3
    fairseq_kg.export(
        pretrained_data_bins[family], [save_checkpoint(model, tmp_path / "1.pt")], tmp_path / "model"
    )
    backend = fairseq_kg.Translator(tmp_path / "model", precision="float32")._backend
    assert backend.score_hypotheses([source], [target[:-1]]) == pytest.approx(scores[-1:], rel=5e-3)


@pytest.mark.parametrize("family", FAMILIES)
@given(
    words=st.lists(
        st.sampled_from(["</s>", "<unk>", "<pad>", "▁", "łę", "東京a", "Munich", "the", ">>nld<<"]),
        min_size=1,
    )
)
def test_copied_unknown_tokens_are_restored(pretrained_data_bins, family, words):
    annotator, line = Annotator(pretrained_data_bins[family]), " ".join(words)
    source = annotator.encode_source(line, [])
    copy = [
        tokens.get_token_id(packed)
        for packed in tokens.filter_visible(source)[len(annotator.tokenizer.prompt) : -1]
    ]
    assert tokens.EOS not in copy and tokens.PAD not in copy
    assert AnnotatedSource(source, annotator.tokenizer).restore_names(Hypothesis(copy)).text == line


def test_translator_rejects_invalid_model_or_language(model_directories, tmp_path):
    hf.GPT2Config().save_pretrained(tmp_path / "gpt")
    for model, target, message in [
        (model_directories["t5"], "fr", "translates only en to de"),
        (model_directories["marian"], "fr", "no language fr; it has deu nld"),
        (tmp_path / "gpt", "de", "expected an encoder-decoder model"),
        (tmp_path, "de", "cannot be loaded as a Hugging Face translator"),
        (tmp_path / "typo", None, "typo"),
    ]:
        with pytest.raises(InputError, match=message):
            fairseq_kg.Translator(model, source_lang="en", target_lang=target)


@pytest.mark.parametrize(("code", "token"), [("ko", "kor_Hang"), ("zh-TW", "zho_Hant"), ("no", "nob_Latn")])
def test_language_code_selects_closest_language_token(model_directories, code, token):
    model = HubModel(str(model_directories["nllb"]))
    assert model.get_language_prompts("en", code)[1] == [model.tokenizer.convert_tokens_to_ids(token)]


def test_madlad_prompt_matches_its_tokenizer(tmp_path):
    pieces = ["<pad>", "</s>", "<unk>", "<2de>", "<2zh>", "<2zh_Hant>", "▁", "▁a"]
    tokenizer = hf.T5Tokenizer([(piece, 0.0) for piece in pieces], extra_ids=0)
    tokenizer.save_pretrained(tmp_path)
    hf.T5Config().save_pretrained(tmp_path)
    prompt, _ = HubModel(str(tmp_path)).get_language_prompts("en", "zh-TW")
    assert prompt == tokenizer.encode("<2zh_Hant>", add_special_tokens=False) == [6, 5]


@pytest.mark.parametrize("family", FAMILIES)
def test_missing_typographic_punctuation_is_encoded_as_ascii(pretrained_data_bins, family):
    tokenizer = Annotator(pretrained_data_bins[family]).tokenizer
    assert tokenizer.encode(" it’s “here” — now") == tokenizer.encode(""" it's "here" - now""")
    assert tokenizer.decode(tokenizer.encode_losslessly("it’s")) == "it’s"


def test_checkpoint_with_missing_weights_is_rejected(model_directories, tmp_path):
    directory = shutil.copytree(model_directories["t5"], tmp_path / "incomplete")
    weights = load_file(directory / "model.safetensors")
    del weights["decoder.final_layer_norm.weight"]
    save_file(weights, directory / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match=r"lacks 1 weight.*decoder\.final_layer_norm"):
        fairseq_kg.Translator(directory, **EN_DE)
    assert not list(Path(os.environ["FAIRSEQ_KG_CACHE"]).glob("incomplete*/*"))


def test_missing_default_model_error_names_another(monkeypatch):
    def raise_not_found(name, **_):
        raise OSError(f"{name} is not a valid model identifier")

    monkeypatch.setattr(hf.AutoConfig, "from_pretrained", raise_not_found)
    with pytest.raises(
        InputError, match=r"no default model for en to pt-BR.* pass \S+/opus-mt-tc-big-en-pt "
    ):
        fairseq_kg.Translator(source_lang="en", target_lang="pt-BR")


def test_modified_model_directory_is_converted_again(model_directories, tmp_path):
    directory = shutil.copytree(model_directories["marian"], tmp_path / "marian")
    before = fairseq_kg.Translator(directory, beam=1, **EN_DE).translate(LINES)
    hf.AutoModelForSeq2SeqLM.from_config(hf.AutoConfig.from_pretrained(directory)).save_pretrained(directory)
    assert fairseq_kg.Translator(directory, beam=1, **EN_DE).translate(LINES) != before


def test_run_fine_tunes_and_generate_matches_translate(
    monkeypatch, forked_command, model_directories, data, tmp_path
):
    text = "-s", "en", "-t", "de", "--train", data / "train", "--valid", data / "few", "--test", data / "few"
    flags = (
        "--names",
        data / "names.tsv",
        "--pretrained",
        model_directories["nllb"],
        "--updates",
        30,
        "--json",
    )
    result = forked_command("fairseq-kg", "run", *text, *flags, "--out", tmp_path)
    (_, first), (_, last) = json.loads(result.stdout)["curves"]["kg"]["valid"]
    assert last < first and "--arch kg_pretrained" in result.stderr

    best, lines = tmp_path / "kg/checkpoints/checkpoint_best.pt", list(read_lines(data / "few.en"))
    flags = "--task", "kg_translation", "--path", best, "--beam", 1, "--max-len-b", 6, "--num-workers", 0
    output = forked_command(
        "fairseq-generate", tmp_path / "kg/data-bin", "--user-dir", fairseq_kg.USER_DIR, *flags
    )
    generated = dict(re.findall(r"^D-(\d+)\t\S+\t(.*)$", output.stdout, re.MULTILINE))
    # This model fails most checks, and fairseq's commands make no repairs.
    monkeypatch.setattr(SegmentTranslator, "_repair_units", lambda *_: None)
    translated = fairseq_kg.Translator(tmp_path / "kg/model", beam=1, precision="float32").translate(lines)
    assert len(generated) == len(lines) and any(generated.values())
    for index, (line, text) in enumerate(zip(lines, translated, strict=True)):
        if len(split_sentences(line, [], "en")) == 1:  # fairseq's commands do not split a line
            assert text.startswith(generated[str(index)])


def test_graph_transformers_supply_vectors_to_a_pretrained_model(
    forked_trainers, model_directories, inputs, tmp_path
):
    inputs = replace(inputs, train=inputs.valid, vocab_size=None, embeddings=None)
    inputs = replace(inputs, pretrained=model_directories["t5"], entity_model="transformer")
    fairseq_kg.run(inputs, ["kg", "subword"], tmp_path, fairseq_kg.Budget(updates=3))
    token_table, entity_table = (
        read_table(tmp_path / method / "data-bin" / ENTITIES_FILE) for method in ("subword", "kg")
    )
    tokenizer = Annotator(tmp_path / "subword" / "model").tokenizer
    assert len(token_table) == len(tokenizer) and token_table[tokenizer.encode(" Munich")].any(1).all()
    assert entity_table.shape == (1 + len(read_graph(*inputs.graph).entities), 128)
    other_inputs = replace(
        inputs, pretrained=model_directories["nllb"], graph_model=tmp_path / "graph" / "model"
    )
    with pytest.raises(InputError, match="another value of `pretrained`"):
        fairseq_kg.prepare(other_inputs, "subword", tmp_path / "other")


def test_t5_small_uses_names_without_training_or_torch(command, tmp_path):
    plain = fairseq_kg.Translator("google-t5/t5-small", **EN_DE)
    rows = "Egypt\tEgypt\tÄgypten\nMunich\tMunich\tMinga\nhub\tBlue Moon\tBlümchen²\n"
    (tmp_path / "names.tsv").write_text(rows, encoding="utf-8")
    lines = ["Lech Wałęsa flew from Egypt to Munich.", "", "Our lock works with the Blue Moon hub."]
    assert "München" in plain.translate(lines)[0]
    name_aware = fairseq_kg.Translator("google-t5/t5-small", [("Jaws", "Jaws", "Der weiße Hai")], **EN_DE)
    outputs = [translator.translate(["We saw the film Jaws."])[0] for translator in (plain, name_aware)]
    assert "Film Jaws" in outputs[0] and "Film Der weiße Hai" in outputs[1]
    arguments = "translate", "google-t5/t5-small", "-s", "en", "-t", "de", "--names", tmp_path / "names.tsv"
    result = command(
        "python", "-X", "importtime", "-m", "fairseq_kg", *arguments, "--json-lines", stdin="\n".join(lines)
    )
    first, empty, last = map(json.loads, result.stdout.splitlines())
    assert re.fullmatch("Lech Wałęsa .* Ägypten nach Minga.*", first["text"])
    assert empty["text"] == "" and "Blümchen²" in last["text"]
    assert first["entities"][1] == {"entity": "Munich", "source": "Munich", "target": "Minga", "used": True}
    assert not re.search(r"\| +(torch|fairseq|spacy|transformers)$", result.stderr, re.MULTILINE)

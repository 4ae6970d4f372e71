import pytest

from fairseq_kg.inference.segmentation import split_sentences


@pytest.mark.parametrize(
    "parts",
    [
        ["Gov. Brown met Prof. Li on Sept. 3 at 5 p.m. in the U.S. Senate."],
        ["He left early. ", '"Why?" she asked. ', "Nobody knew!"],
        ["He is in the UK. ", "Come at 10. ", "It rose 5%. ", "I love mention 😀. ", "Thanks, J. Smith."],
        [
            "Take vitamin C. ",
            "Then wash at 30°C. ",
            "Use 12 V. ",
            "In 1999 W. Smith won. ",
            "Ask John F. Kennedy and J. A. Smith.",
        ],
        ["他走了。", "她说：“来了。”"],
        ["वह चला गया। ", "वह आई।"],
        ["هل ذهب؟ ", "نعم."],
        ["„Er ging.“ ", "„Warum?“ ", "Sie blieb. ", "»Nein.« ", "Gut."],
        ["« Il est parti. » ", "« Pourquoi ? » dit-elle. ", "«\xa0Non.\xa0» ", "¿Y qué?"],
    ],
)
def test_split_sentences_skips_abbreviations(parts):
    assert split_sentences("".join(parts), [], "en") == parts

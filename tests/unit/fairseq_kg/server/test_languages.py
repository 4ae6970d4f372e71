import pytest

from fairseq_kg.server.languages import LanguagePair
from kge import InputError


@pytest.mark.parametrize(
    ("model_tag", "accepted", "refused"),
    [("en", "EN-US", "DE"), ("zh", "ZH-HANS", "ZH-HANT"), ("no", "NB", "n"), ("por_Latn", "PT-BR", "pt-")],
)
def test_target_may_have_a_region_but_not_another_script(model_tag, accepted, refused):
    languages = LanguagePair("fr", model_tag)
    languages.check_request("FR", accepted)
    with pytest.raises(InputError, match=f"not fr to {refused}"):
        languages.check_request(None, refused)

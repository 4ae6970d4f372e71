import io
import zipfile

import pytest

from fairseq_kg.formats.documents.archives import ZipPackage
from kge.errors import InputError


def create_archive(members, compression=zipfile.ZIP_DEFLATED):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", compression) as archive:
        for name, content in members:
            archive.writestr(zipfile.ZipInfo(name, (2001, 2, 3, 4, 5, 6)), content, compression)
    return output.getvalue()


def test_render_replaces_only_named_members():
    package = ZipPackage(create_archive([("b", b"1"), ("../a", b"2"), ("c/", b"")]))
    assert package.render_output({"b": b"new"}) == create_archive(
        [("b", b"new"), ("../a", b"2"), ("c/", b"")]
    )


def test_read_refuses_high_expansion_ratio():
    with pytest.raises(InputError, match="expands to 21,000,000 bytes"):
        ZipPackage(create_archive([("a", bytes(21_000_000))]))


def test_read_refuses_member_longer_than_declared():
    size_field = (1000).to_bytes(4, "little")
    with pytest.raises(InputError, match="corrupt"):
        ZipPackage(create_archive([("a", bytes(1000))]).replace(size_field, (10).to_bytes(4, "little")))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not a ZIP package"),
        (create_archive([("a", b"1")])[:-5], "corrupt"),
        (create_archive([("a", b"1")], zipfile.ZIP_BZIP2), "compression method"),
        (create_archive([("one.xml", b"1"), ("two.xml", b"2")]).replace(b"two.xml", b"one.xml"), "same name"),
    ],
)
def test_read_refuses_invalid_archive(data, message):
    with pytest.raises(InputError, match=message):
        ZipPackage(data)


def test_embedded_archives_share_the_limit_of_their_parent():
    data = create_archive([("a", bytes(11_000_000))])
    parent = ZipPackage(create_archive([("inner.zip", data)]))
    ZipPackage(data, parent=parent)
    with pytest.raises(InputError, match="over the limit of 20,000,000"):
        ZipPackage(data, parent=parent)

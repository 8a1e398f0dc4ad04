from pathlib import Path

import pytest

from atomatic_wf.text import decode

FILES = [*Path(__file__).parent.glob("structures/files/*"), *Path(__file__).parents[1].glob("workflows/*")]


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_each_usual_encoding_gives_the_same_text(encoding):
    for path in FILES:
        for title in ("", "# Å\n", "# Müller’s – 20 °C\n", "éAu "):
            text = title + path.read_text(encoding="utf-8")
            assert decode(text.encode(encoding)) == text, (path.name, title)


@pytest.mark.parametrize(
    ("title", "encoding"), [("銅の構造、", "shift_jis"), ("铜", "gbk"), ("Медь Ѓ", "cp1251")]
)
def test_a_title_in_another_script_spoils_nothing_else(title, encoding):
    for path in FILES:
        body = path.read_text(encoding="utf-8").encode("ascii", "ignore")
        assert decode(title.encode(encoding) + body).endswith(body.decode()), path.name


@pytest.mark.parametrize("sign", "Å°µé")
@pytest.mark.parametrize("pattern", ["{}", "a: 3.6 {}\n", "# 20{}C\r\n", "1\n{}\nH 0 0 0", "name: caf{}"])
def test_one_sign_in_a_short_windows_file_is_read_rightly(pattern, sign):
    text = pattern.format(sign)
    assert decode(text.encode("cp1252")) == decode(text.encode("utf-8")) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_sign_at_the_end_of_a_long_file_is_read_rightly(encoding):
    text = "H 0 0 0\n" * 100_000 + "# Å\n"
    assert decode(text.encode(encoding)) == text

"""The extension module reads every keyword, and refuses what the command refuses."""

from pathlib import Path

import keyjoin
import pytest


@pytest.mark.parametrize("keyword", sorted(keyjoin.JoinOptions.__optional_keys__))
def test_no_keyword_is_ignored(keyword):
    with pytest.raises(TypeError, match=f"^`{keyword}` "):
        keyjoin.explain("user.csv", "role.csv", **{"on": "rid", keyword: object()})


@pytest.mark.parametrize(
    ("rights", "options", "message"),
    [
        ([], {}, "right inputs, or `right_files`"),
        (["role.csv"], {"right_files": "role*"}, "right inputs, or `right_files`"),
        ([""], {}, "give a path"),
        (["role.csv"], {"output": ""}, "`output`: give a path"),
        (["role.csv"], {"threads": 0}, "invalid value '0' for `threads`"),
        (["role.csv"], {"skip": -1}, "invalid value '-1' for `skip`"),
        (["role.csv"], {"memory": "lots"}, "`memory`: give a size"),
        (["role.csv"], {"to": "xlsx"}, "invalid value 'xlsx' for `to`"),
        (["role.csv"], {"split_size": "1M"}, "need `cluster`"),
        (["role.csv"], {"header": True, "no_header": True}, "disagree"),
    ],
    ids=repr,
)
def test_a_wrong_value_is_a_usage_error(rights, options, message):
    with pytest.raises(keyjoin.UsageError, match=message):
        keyjoin.join("user.csv", *rights, on="rid", **options)


def test_each_right_input_is_read_by_its_own_item():
    Path("a.txt").write_text("title\n007;x\n")
    Path("b.txt").write_text("007|y\n")
    keyjoin.join(
        *["user.csv", "a.txt", "b.txt"],
        on="rid",
        right_header=False,
        right_skip=[1, 0],
        right_delimiter=(";", "|"),
        right_columns=[["rid", "a,1"], "rid,b"],
        output="out.csv",
    )
    assert Path("out.csv").read_text() == 'name,rid,"a,1",b\nAda,007,x,y\n'

import pytest

from stbfilter.net.address import HttpAddress
from stbfilter.net.signatures import unsigned


@pytest.mark.parametrize(
    ("form", "is_same"),
    [
        ("a/1.m3u8?token={}", True),
        ("a/1.ts?id=7&Expires=170000000{0}&Signature=x{0}", True),
        ("me:pw{}@a/1.ts", True),
        ("a/exp=170000000{0}~hmac={0}/1.m3u8", True),
        ("a/abcdefghijklmnopqrstu{0}/170000000{0}/1.m3u8", True),
        ("a/live/170000000{}/index.m3u8", False),
        ("a/abcdefghijklmnopqrstu{}/index.m3u8", False),
        ("a/play?stream={}&token=x", False),
        ("a/{}.ts", False),
        ("a{}/1.ts", False),
    ],
)
def test_a_new_signature_is_told_from_another_stream(form, is_same):
    old, new = (unsigned(HttpAddress("http://" + form.format(n))) for n in (1, 2))
    assert (old == new) == is_same

import pytest

from stbfilter.net.address import HttpAddress
from stbfilter.net.signatures import unsigned
from tests.support.provider import Heard, Provider, media_list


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


async def test_hls_goes_on_at_its_new_address_when_the_old_expires():
    segments = [b"G" + bytes([number]) * 187 for number in range(4)]
    valid = {"token=old": 1}

    def listing(request):
        count = valid.get(request.path.partition("?")[2])
        return media_list([str(number) for number in range(count)]) if count else 403

    with Provider({"/l": listing, **{f"/{n}": one for n, one in enumerate(segments)}}) as web:
        async with Heard(HttpAddress(web.url("/l?token=old"))) as heard:
            await heard.until(lambda: heard.told)
            heard.input.renew(HttpAddress(web.url("/l?token=new")))
            valid = {"token=new": 4}
            await heard.until(lambda: segments[-1] in heard.told)
    assert (heard.told, heard.input.counts["broken_connections"]) == (segments, 0)

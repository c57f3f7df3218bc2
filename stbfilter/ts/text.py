"""Text in DVB tables (EN 300 468, annex A), whose first bytes name the character set."""

import re
import unicodedata

_CODECS = {
    **{selector: f"iso8859_{selector + 4}" for selector in (1, 2, 3, 4, 5, 6, 7, 9, 10, 11)},
    0x11: "utf_16_be",
    0x12: "euc_kr",
    0x13: "gb18030",
    0x14: "utf_16_be",  # the Big5 subset of ISO/IEC 10646
    0x15: "utf_8",
}
# Figure A.1, the default: ISO 6937 and the euro sign. Python has no codec for it.
_ACCENTS = (
    "\ufffd\u0300\u0301\u0302\u0303\u0304\u0306\u0307"
    "\u0308\u0308\u030a\u0327\ufffd\u030b\u0328\u030c"
)
_UPPER_HALF = (
    "\xa0¡¢£€¥#§¤‘“«←↑→↓°±²³×µ¶·÷’”»¼½¾¿"
    + _ACCENTS
    + "―¹®©™♪¬¦\ufffd\ufffd\ufffd\ufffd⅛⅜⅝⅞ΩÆĐªĦ\ufffdĲĿŁØŒºÞŦŊŉĸæđðħıĳŀłøœßþŧŋ\xad"
)
_DEFAULT_TABLE = dict(enumerate(_UPPER_HALF, 0xA0))
_ACCENT_FIRST = re.compile("([\u0300-\u036f])(.)")
# Tables A.1 and A.2: a line break becomes a space; emphasis and other controls go.
_CONTROLS = {
    **dict.fromkeys([*range(0x20), *range(0x7F, 0xA0), *range(0xE080, 0xE0A0)]),
    **dict.fromkeys([0x0A, 0x8A, 0xE08A], " "),
}


def decode_text(data: bytes) -> str:
    """One line of text; empty if the character set is reserved or compressed."""
    if not data or data[0] >= 0x20:
        text = _ACCENT_FIRST.sub(r"\2\1", data.decode("latin_1").translate(_DEFAULT_TABLE))
    elif data[0] == 0x10 and (part := int.from_bytes(data[1:3])) in range(1, 17) and part != 12:
        text = data[3:].decode(f"iso8859_{part}", "replace")
    elif data[0] in _CODECS:
        text = data[1:].decode(_CODECS[data[0]], "replace")
    else:
        return ""
    return unicodedata.normalize("NFC", text.translate(_CONTROLS)).strip()


def encode_text(text: str) -> bytes:
    return text.encode() if text.isascii() and text.isprintable() else b"\x15" + text.encode()

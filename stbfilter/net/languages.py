"""Languages as streams name them: HLS by RFC 5646, and a transport stream by ISO 639-2."""

from functools import lru_cache

from stbfilter.errors import UsageError

_MAX_TAG_CHARS = 35


@lru_cache(maxsize=256)
def language_codes(tag: str) -> frozenset[str]:
    """Every code of one language: de, de-AT, deu and ger each give de, deu and ger."""
    from langcodes import Language  # slow to load, and seldom needed

    try:
        language = Language.get(tag[:_MAX_TAG_CHARS])
        codes = tag.lower(), language.language, language.to_alpha3(), language.to_alpha3("B")
    except LookupError, ValueError:
        raise UsageError("expected a language's code, such as en, eng or de") from None
    return frozenset(filter(None, codes))


def stream_language(tag: str) -> str:
    """The three letters for a transport stream. Three that are given stay as they are."""
    codes = sorted(code for code in language_codes(tag) if len(code) == 3)
    return tag.lower() if tag.lower() in codes else codes[0]

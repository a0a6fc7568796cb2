"""Extracts the text of a product description that is written in HTML."""

from html.parser import HTMLParser

_INLINE = {"a", "b", "em", "font", "i", "small", "span", "strong", "sub", "sup", "u"}


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._hidden = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)
        self._hidden = tag in ("script", "style")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        self.parts.append("" if tag in _INLINE else " ")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.parts.append(data)


def text_of(html: object) -> str:
    """Return the text without tags, scripts or styles, and with white space collapsed."""
    parser = _Text()
    parser.feed(str(html).replace("<![", "<!-["))  # The parser raises on Word's marked sections.
    parser.close()
    return " ".join("".join(parser.parts).split())

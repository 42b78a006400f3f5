"""Replies as one running text, for pages."""

from mapop_tools.history.pages.font import missing_glyphs

NEW_SPEAKER, NEW_LINE = "§", "|"

# Reading is measured on English, so it vouches for no other script.
MOST_NON_ASCII = 0.1


def flowed(speaker: str, text: str) -> str:
    """A reply on one line, since short lines would waste most of a page.

    A line break leaves a mark only where no punctuation shows it: small readers stumble on marks.
    """
    lines = (" ".join(line.split()) for line in text.splitlines() if line.strip())
    marked = (line if line.endswith((".", ":", "?", "!")) else f"{line} {NEW_LINE}" for line in lines)
    return f"{NEW_SPEAKER} {speaker}: " + " ".join(marked).removesuffix(f" {NEW_LINE}")


def suits_a_page(text: str) -> bool:
    """False for what a page would lose or blur: glyphs, the indentation of code, or who is speaking."""
    return not (
        NEW_SPEAKER in text
        or ("```" in text and ("\n " in text or "\n\t" in text))
        or len(text) - len(text.encode("ascii", "ignore")) > MOST_NON_ASCII * len(text)
        or missing_glyphs(text)
    )

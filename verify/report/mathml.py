"""LaTeX as MathML that browsers set without scripts."""

import html
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

# Browsers do not wrap MathML, so a long formula is cut into pieces before these operators.
_BREAKS = frozenset("=<>≤≥≠⟹+−")
_LONG = 24
_ATTRIBUTES = ("mathvariant", "stretchy", "accent", "width")


def mathml(latex: str) -> str:
    row = _bare(convert_to_element(latex))
    parts = list(row) if row.tag in ("math", "mrow") else [row]
    is_long = sum(1 for element in row.iter() if element.text) > _LONG
    pieces = [""]
    for before, part in zip([None, *parts], parts, strict=False):
        is_joint = part.tag == "mtext" and _text(part).strip() in ("and", "or")
        is_infix = part.tag == "mo" and before is not None and before.tag not in ("mo", "mspace")
        if is_long and (is_joint or (is_infix and _text(part) in _BREAKS)):
            pieces.append("")
            pieces[-1] += f'<mo form="infix">{html.escape(_text(part))}</mo>' if is_infix else _written(part)
        else:
            pieces[-1] += _written(part)
    return "<wbr>".join(f"<math>{piece}</math>" for piece in pieces)


def _written(element: Element) -> str:
    """latex2mathml's own output leaves `<` unescaped, so its elements are written out here."""
    element = _bare(element)
    attributes = "".join(
        f' {name}="{html.escape(value)}"' for name, value in element.items() if name in _ATTRIBUTES
    )
    inside = html.escape(_text(element)) + "".join(map(_written, element))
    return (
        f"<{element.tag}{attributes}>{inside}</{element.tag}>" if inside else f"<{element.tag}{attributes}/>"
    )


def _bare(element: Element) -> Element:
    while element.tag in ("math", "mrow") and len(element) == 1:
        element = element[0]
    return element


def _text(element: Element) -> str:
    return html.unescape(element.text or "")

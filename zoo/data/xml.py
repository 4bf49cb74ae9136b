"""XML, with entities left unexpanded."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from zoo.errors import ZooError


def read_xml(path: Path) -> Element:
    try:
        root: Element = ElementTree.parse(path).getroot()
    except DefusedXmlException:
        raise ZooError(f"{path}: declares XML entities, which are not read. Remove them.") from None
    except (OSError, ParseError) as error:
        raise ZooError(f"{path}: not readable XML ({error}).") from None
    return root

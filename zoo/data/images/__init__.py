"""Pictures: decoding them, and finding the picture in a frame. Exports run these files too."""

from zoo.data.images.decoding import (
    SUFFIXES,
    as_jpeg,
    content_hash,
    decoded_once,
    eight_bits,
    from_bytes,
    glance_at,
    is_dicom,
    large_pictures_in_turn,
    open_image,
    reduced,
    stored_as,
)
from zoo.data.images.framing import Borders, is_blank, picture_area

__all__ = [
    "SUFFIXES",
    "Borders",
    "as_jpeg",
    "content_hash",
    "decoded_once",
    "eight_bits",
    "from_bytes",
    "glance_at",
    "is_blank",
    "is_dicom",
    "large_pictures_in_turn",
    "open_image",
    "picture_area",
    "reduced",
    "stored_as",
]

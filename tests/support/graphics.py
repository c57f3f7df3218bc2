"""Logos, end cards and a channel's overlays, drawn on RGB arrays."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

SIZE = (640, 360)


def lettered(picture, text, x=0.5, y=0.5, size=0.1, colour="white"):
    image = Image.fromarray(picture)
    font = ImageFont.load_default(size * image.height)
    ImageDraw.Draw(image).text((x * image.width, y * image.height), text, colour, font, "mm")
    return np.asarray(image)


def boxed(picture, left, top, right, bottom, colour):
    image = Image.fromarray(picture)
    corners = np.array([left, top, right, bottom]) * (image.size * 2)
    ImageDraw.Draw(image).rectangle(corners.tolist(), colour)
    return np.asarray(image)


def round_logo(text, colour="red", ground="white", radius=0.3, hole=0.0):
    image = Image.new("RGB", SIZE, ground)
    pen, centre = ImageDraw.Draw(image), (SIZE[0] / 2, SIZE[1] / 2)
    pen.circle(centre, radius * SIZE[1], colour)
    if hole:
        pen.circle(centre, hole * SIZE[1], ground)
    return lettered(np.asarray(image), text, size=0.4 * radius, colour=ground)


def end_card(
    price="9.99", phone="0808 157 0123", brand="MEGAMART", terms="until 30 June", code="A7"
):
    card = boxed(
        np.full((SIZE[1], SIZE[0], 3), (30, 60, 120), np.uint8), 0.4, 0.2, 0.6, 0.3, "gold"
    )
    card = lettered(lettered(card, brand, y=0.42, size=0.16), f"only {price}", y=0.62)
    card = lettered(
        lettered(card, f"Offer valid {terms}", y=0.8, size=0.033), code, 0.88, 0.1, 0.06
    )
    return lettered(card, phone, y=0.9, size=0.05)


def shrunk_onto(picture, ground, scale, left, top):
    image, (width, height) = Image.fromarray(ground), SIZE
    small = Image.fromarray(picture).resize((round(width * scale), round(height * scale)))
    image.paste(small, (round(left * width), round(top * height)))
    return np.asarray(image)

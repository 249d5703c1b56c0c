"""A small built-in collection. It shows the mechanism and is no measure of quality."""

from filelock import FileLock

from phraselens.sources.base import SAMPLE
from phraselens.sources.image_files import Location
from phraselens.sources.index_files import new_index, write_index
from phraselens.store import Store
from phraselens.text import segment
from phraselens_models.photos import crops

# One caption a crop. The name of the thing recurs within a photo; the words around it recur across photos.
CAPTIONS = {
    "chelsea.png": [
        "a tabby cat looks at the camera",
        "the face of a tabby cat",
        "a young tabby cat with green eyes",
        "my tabby cat sits next to the door",
        "close view of one tabby cat",
        "this tabby cat is on a chair",
    ],
    "coffee.png": [
        "a coffee cup on a wooden table",
        "a spoon next to a coffee cup",
        "close view of the coffee cup",
        "one red coffee cup with a saucer",
        "this coffee cup is full of espresso",
        "my coffee cup in the morning",
    ],
    "astronaut.png": [
        "an astronaut in a space suit",
        "an orange space suit and a helmet",
        "she wears her space suit next to a flag",
        "the pilot in the space suit looks at the camera",
        "close view of a space suit",
        "this space suit is worn for launch",
    ],
    "brick.png": [
        "a brick wall in black and white",
        "close view of an old brick wall",
        "the face of the brick wall",
        "grey brick wall with a rough surface",
        "this brick wall is next to the road",
        "light falls on a brick wall",
    ],
    "rocket.jpg": [
        "a rocket stands on the launch pad",
        "the launch pad in the evening",
        "four towers next to a launch pad",
        "lights around one launch pad",
        "this launch pad is ready",
        "a distant launch pad with a white rocket",
    ],
    "motorcycle_left.png": [
        "a red motorcycle in the garage",
        "the red motorcycle stands next to a bench",
        "close view of my red motorcycle",
        "one red motorcycle with a black seat",
        "this red motorcycle is on a stand",
        "an old red motorcycle and some boxes",
    ],
    "coins.png": [
        "ancient coins on a dark cloth",
        "rows of ancient coins",
        "these ancient coins are from Pompeii",
        "some ancient coins in black and white",
        "a tray with ancient coins",
        "the ancient coins lie next to each other",
    ],
    "page.png": [
        "a printed page in poor light",
        "close view of a printed page",
        "the printed page is on a desk",
        "words on one printed page",
        "this printed page has a heading",
        "an old printed page from a manual",
    ],
}


def ensure_sample(store: Store) -> None:
    if SAMPLE not in store.collections():
        with FileLock(store.path / ".sample.lock"):  # a second build would remove the index that the first is using
            if SAMPLE not in store.collections():
                _build(store)


def _build(store: Store) -> None:
    captions = []
    for filename, texts in CAPTIONS.items():
        for number, (data, text) in enumerate(zip(crops(filename, len(texts)), texts, strict=True), 1):
            name = f"{SAMPLE}/{filename.partition('.')[0]}-{number}.jpg"
            captions.append((Location(name, version=store.add_image(data)), segment(text).words))
    with new_index(store, SAMPLE) as folder:
        write_index(folder, captions, {"path": None, "folder": None})

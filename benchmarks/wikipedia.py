"""Indexing ZIM files that are made of copies of a real one's articles, images and redirects."""

import random
from functools import partial

from libzim.reader import Archive
from libzim.writer import Creator, Hint, Item, StringProvider

from extraction import timed_command
from harness import peak_memory, race, table


class Entry(Item):
    def __init__(self, path, title, mimetype, content):
        self.get_path, self.get_title, self.get_mimetype = lambda: path, lambda: title, lambda: mimetype
        self.get_contentprovider = lambda: StringProvider(content)
        self.get_hints = lambda: {Hint.FRONT_ARTICLE: False, Hint.COMPRESS: mimetype == "text/html"}


def write_copies(real, path, copies, shuffled=False):
    """Gives the number of articles and their bytes. `shuffled` writes the articles in no order of their paths."""
    archive = Archive(real)
    entries = [archive._get_entry_by_id(number) for number in range(archive.entry_count)]
    items = [entry.get_item() for entry in entries if not entry.is_redirect and entry.path[0] in "AI"]
    contents = [(item, bytes(item.content)) for item in items]
    planned = [(f"{copy:05}", *own) for copy in range(copies) for own in contents]
    if shuffled:
        random.Random(0).shuffle(planned)
    with Creator(path) as creator:
        for copy, item, content in planned:
            creator.add_item(Entry(f"{copy}/{item.path}", f"{item.title} {copy}", item.mimetype, content))
        for copy, entry in ((f"{copy:05}", entry) for copy in range(copies) for entry in entries):
            if entry.is_redirect and entry.path[0] == "A":
                creator.add_redirection(f"{copy}/{entry.path}", entry.title, f"{copy}/{entry.get_item().path}", {})
    pages = [len(content) for _, item, content in planned if item.mimetype == "text/html"]
    return len(pages), sum(pages)


def main(data, scratch):
    [real], contenders, sizes = (data / "zim").glob("wikipedia*.zim"), {}, {}
    for copies, shuffled in ((10, False), (100, False), (100, True)):
        count, size = write_copies(real, path := scratch / f"{copies}{shuffled}.zim", copies, shuffled)
        name = f"{count:,} articles of {size / count / 1000:.0f} kB{', stored out of order' * shuffled}"
        contenders[name] = partial(timed_command, "index", path, "--name", path.stem, "--store", scratch / "store")
        sizes[name] = count
    rows = {name: row | {"rate": sizes[name] / row["seconds"]} for name, row in race(contenders).items()}
    table("ZIM", rows, {"Articles a second": lambda row: f"{row['rate']:,.0f}", "Peak memory": peak_memory})

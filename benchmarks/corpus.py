"""The Flickr photos, split into a collection and held-out sentences."""

import csv

INDEXED_PHOTOS = 5000


def flickr_rows(data):
    with (data / "flickr/metadata.csv").open(encoding="utf-8") as file:
        return [(row["file_name"], row["text"]) for row in csv.DictReader(file)]


def write_captions(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["file_name", "text"])
        writer.writerows(rows)
    return path


def split_flickr(data, scratch):
    """A captions file for the first 5,000 photos, and the captions of the others."""
    rows = flickr_rows(data)
    indexed = set(list(dict(rows))[:INDEXED_PHOTOS])
    captions = write_captions(scratch / "captions.csv", (row for row in rows if row[0] in indexed))
    return captions, [text for name, text in rows if name not in indexed]

"""Generate models/phraselens_models/catalog/data/wordnet.tsv and its licence from WordNet 3.0.

Usage: python scripts/make_wordnet_table.py [FOLDER]   (Debian's wordnet-base puts it in /usr/share/wordnet)
"""

import sys
from pathlib import Path

from phraselens_models.catalog import tables

OUTPUT = Path(__file__).parents[1] / "models/phraselens_models/catalog/data"

# Watson's level of detail, in its own wording. A class takes the label of its nearest ancestor here.
BROAD = {
    "person": "n00007846",
    "animal": "n00015388",
    "mammal": "n01861778",
    "dog": "n02084071",
    "feline": "n02120997",
    "rodent": "n02329401",
    "insectivore": "n01889074",
    "pouched mammal": "n01874434",
    "bird": "n01503061",
    "reptile": "n01661091",
    "amphibian": "n01627424",
    "fish": "n02512053",
    "invertebrate": "n01905661",
    "insect": "n02159955",
    "plant": "n00017222",
    "fungus": "n12992868",
    "food": "n00021265 n07555863",
    "fruit": "n13134947 n07705931",
    "nature": "n09287968",
    "building": "n02913152",
    "vehicle": "n04524313",
    "watercraft": "n04530566 n04127904",  # a sail is nearly always shown on its boat
    "aircraft": "n02686568",
    "musical instrument": "n03800933",
    "weapon": "n04565375",
    "tool": "n04451818",
    "clothing": "n03051540",
    "footwear": "n03380867",
    "fabric": "n03309808",
    "furniture": "n03405725",
    "utensil": "n04516672",
    "tableware": "n04381994",
    "home appliance": "n03528263",
    "light source": "n04263760",
    "measuring instrument": "n03733925",
    "medical instrument": "n03739693",
    "optical instrument": "n03852280",
    "photographic equipment": "n03926148",
    "electronic equipment": "n03278248",
    "electronic device": "n03277771",
    "sports equipment": "n04285146",
    "game equipment": "n03414162",
    "sport": "n00523513",
    "figure": "n13862780",
    "toiletry": "n04447443",
    "decoration": "n03169390",
    "plaything": "n03964744",
}


def read_synsets(lines: list[str]) -> dict[str, tuple[list[str], list[str]]]:
    """Each noun's lemmas and parents."""
    synsets = {}
    for fields in (line.partition(" | ")[0].split() for line in lines if not line.startswith(" ")):
        end = 4 + 2 * int(fields[3], 16)
        parents = [f"n{fields[at + 1]}" for at in range(end + 1, len(fields), 4) if fields[at] in ("@", "@i")]
        synsets[f"n{fields[0]}"] = [lemma.replace("_", " ") for lemma in fields[4:end:2]], parents
    return synsets


def main(folder: str = "/usr/share/wordnet") -> None:
    lines = Path(folder, "data.noun").read_text().splitlines()
    synsets = read_synsets(lines)
    labels = {synset: label for label, ids in BROAD.items() for synset in ids.split()}
    wanted = {*labels, *(synset for size in (1000, 21841, 21843) for synset in tables.imagenet_ids(size) or [])}
    pending = list(wanted)
    while pending:
        parents = set(synsets[pending.pop()][1]) - wanted
        wanted |= parents
        pending += parents
    rows = (
        [synset, " ".join(synsets[synset][1]), "|".join(synsets[synset][0]), labels.get(synset, "")]
        for synset in sorted(wanted)
    )
    (OUTPUT / "wordnet.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    licence = (line.strip().partition(" ")[2] for line in lines if line.startswith(" "))
    (OUTPUT / "wordnet.LICENSE").write_text("\n".join(licence) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])

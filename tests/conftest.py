import os

import pytest
from hypothesis import HealthCheck, settings

import phraselens
from helpers import SMALL_MODEL, ColourLabeler, run, write_collection
from phraselens_models.images.photos import crops
from services import Service

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
# Some tests download through timm and open_clip, whose HTTP library overflows on a timeout that means "never".
os.environ["HF_HUB_ETAG_TIMEOUT"] = "600"

FIRE_HYDRANTS = [
    *((f"red-{n}", f"{word} fire hydrant") for n, word in enumerate(["a", "the", "one", "old", "new"])),
    ("green-0", "a dog near a tree"),
    ("blue-0", "near a lake"),
    ("white-0", "the morning paper"),
]


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test touches the user's store, and none goes through the user's proxy to a loopback server."""
    monkeypatch.setenv("PHRASELENS_STORE", str(tmp_path / "store"))
    monkeypatch.setenv("no_proxy", ",".join(filter(None, ["127.0.0.1", "localhost", os.environ.get("no_proxy")])))


@pytest.fixture
def store(tmp_path):
    with phraselens.Store(tmp_path / "store") as opened:
        yield opened


@pytest.fixture
def street(tmp_path, store):
    """A small indexed collection called `street`; gives its folder."""
    folder = write_collection(tmp_path / "street", FIRE_HYDRANTS)
    phraselens.index(folder, "street", store=store)
    return folder


@pytest.fixture
def extractor(street, store):
    return phraselens.Extractor("street", scorer="paper", model=ColourLabeler(), store=store)


@pytest.fixture
def service():
    with Service() as server:
        yield server


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A folder of twelve real photographs."""
    folder = tmp_path_factory.mktemp("photos")
    for filename in ("chelsea.png", "coffee.png", "rocket.jpg", "page.png"):
        for number, data in enumerate(crops(filename, 3)):
            (folder / f"{filename.split('.')[0]}-{number}.jpg").write_bytes(data)
    return folder


@pytest.fixture(scope="session")
def sample_store(tmp_path_factory):
    """A store with the sample collection, labelled by the default and the small model, and embedded."""
    folder = tmp_path_factory.mktemp("sample-store")
    run("label", "--source", "sample", "--embed", "--store", folder)
    run("label", "--source", "sample", "--model", SMALL_MODEL, "--store", folder)
    return folder

import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phraselens
from phraselens import UsageError, read_gold, read_results, read_sentences
from phraselens.inputs import lines
from phraselens.sources.collection.captions import read_captions

EXPECTED = ['café, "au lait"', "NA"]
CLEAN = {
    "a.txt": 'café, "au lait"\nNA\n',
    "a.jsonl": '{"text": "café, \\"au lait\\""}\n{"Text": "NA"}\n',
    "no-suffix": '{"text": "café, \\"au lait\\""}\n{"text": "NA"}\n',
    "a.csv": 'id,text\n1,"café, ""au lait"""\n2,NA\n',
    "semicolons.csv": 'Survey, 2024;\n;\nID; Text \n1;"café, ""au lait"""\n;\n2;NA\n',
    "joined.csv": 'id,text\n1,"café, ""au lait"""\nid,text\n2,NA\n',
    "one-column.csv": 'text\ncafé, "au lait"\nNA\n',
    "a.tsv": 'text\tid\ncafé, "au lait"\t1\nNA\t2\n',
    "a.conll": '-DOCSTART- O\n\n# id 1\ncafé, O\n"au O\nlait" O\n\nNA\tO\n',
}
SAVED = {
    "plain": lambda text: text.encode(),
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "blank ends": lambda text: f"\n{text}\n  \n".encode(),
    "no last newline": lambda text: text.rstrip("\n").encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", CLEAN)
def test_files_as_people_save_them(tmp_path, name, saved):
    (tmp_path / name).write_bytes(SAVED[saved](CLEAN[name]))
    assert [(s.text, s.problem) for s in read_sentences(tmp_path / name)] == [(text, None) for text in EXPECTED]


def test_gzip_parquet_columns_and_several_files(tmp_path):
    (first := tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"\none\n"))
    pq.write_table(pa.table({"Body": ["two", None], "key": [7, 8]}), second := tmp_path / "b.parquet")
    assert [(s.id, s.file) for s in read_sentences(first, first)] == [(2, str(first))] * 2
    two, missing = read_sentences(second, text_column="body", id_column="key")
    assert (two.id, two.text, missing.id, bool(missing.problem)) == (7, "two", 8, True)
    with pytest.raises(UsageError, match="body, key"):
        list(read_sentences(second))


def test_another_encoding_must_be_named(tmp_path):
    (path := tmp_path / "a.txt").write_bytes("plain\ncafé\n".encode("cp1252"))
    plain, accented = read_sentences(path)
    assert plain.problem is None and "--encoding" in accented.problem
    assert [s.text for s in read_sentences(path, encoding="cp1252")] == ["plain", "café"]
    path.write_bytes("plain".encode("utf-16-le"))
    assert "--encoding utf-16-le" in next(read_sentences(path)).problem


def test_a_bad_line_costs_only_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE", 100)
    (path := tmp_path / "a.jsonl").write_text(
        f'{{"text": "{"x" * 600_000}"}}\n[1]\n{{\n{{"text": 5}}\n{{"text": "ok", "id": "z"}}'
    )
    assert [(s.id, bool(s.problem)) for s in read_sentences(path)] == [*((n, True) for n in (1, 2, 3, 4)), ("z", False)]


def test_stray_quotes_in_a_tsv_swallow_no_rows(tmp_path):
    (path := tmp_path / "a.tsv").write_text('id\ttext\n1\t"Big Mac" time\n2\t"open\n3\tplain\n4\ta 12"\n')
    assert [s.text for s in read_sentences(path)] == ['"Big Mac" time', '"open', "plain", 'a 12"']


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "id,text\n```\n", "fewer cells"),
        ("a", '[\n{"text": "a b"}\n]', "JSON array"),
        ("a.txt", "a\0b\nc", "zero byte"),
    ],
)
def test_what_is_not_a_sentence_is_not_read_as_one(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    assert cause in next(read_sentences(tmp_path / name)).problem


def test_shifted_gold_offsets_are_pointed_out(tmp_path, caplog):
    (path := tmp_path / "gold").write_text(
        '{"text": "a big cat", "gold": [[2.0, 9]]}\n{"text": " a big cat", "gold": [[2, 9]]}'
    )
    assert read_gold(path)[0].spans == [(2, 9)]
    assert "first line 2" in caplog.text


@pytest.mark.parametrize(("status", "score"), [("OK", "1"), ("ok", "NaN")])
def test_edited_results_are_refused(tmp_path, status, score):
    concept = f'{{"text": "a b", "start": 0, "end": 3, "score": {score}}}'
    (path := tmp_path / "out").write_text(f'{{"id": 1, "text": "a b", "status": "{status}", "concepts": [{concept}]}}')
    with pytest.raises(UsageError, match="line 1"):
        list(read_results(path))


def test_prose(tmp_path):
    (path := tmp_path / "a.txt").write_text("A title\nOne fire\nhydrant. Two.\n")
    found = [(s.id, s.number, s.offset, s.text) for s in read_sentences(path, split=True)]
    assert found == [(1, 1, 0, "A title"), (2, 1, 0, "One fire\nhydrant."), (2, 2, 18, "Two.")]


@pytest.mark.parametrize("tags", ["I-P I-P B-P O I-L", "B-P I-P B-P O B-L", "B-P I-P I-Q -P I-L"])
def test_iob1_iob2_and_malformed_tags(tmp_path, tags):
    (path := tmp_path / "gold").write_text(
        "".join(f"{word} X {tag}\n" for word, tag in zip("#bcde", tags.split(), strict=True))
    )
    [gold] = read_gold(path)
    assert [gold.sentence.text[start:end] for start, end in gold.spans] == ["# b", "c", "e"]


@pytest.mark.parametrize(
    "content", ['{"text": "ab", "gold": [[0, 3]]}', '{"text": "ab"}', "plain words here", "a S-PER"]
)
def test_unusable_gold_names_its_line(tmp_path, content):
    (path := tmp_path / "gold").write_text(content)
    with pytest.raises(UsageError, match="line 1"):
        read_gold(path)


def test_the_papers_sampling():
    def gold(text, span):
        return phraselens.Gold(phraselens.Sentence(text), [span] if span else [])

    sentences = [gold("a b" + " c" * n, (0, 3)) for n in (4, 0, 3, 0, 1, 2)] + [gold("x y", (0, 1)), gold("z w", None)]
    assert [len(g.sentence.text.split()) for g in phraselens.paper_sample(sentences, every=2, pick=2)] == [3, 5]
    assert len(phraselens.paper_sample(sentences, first=100)) == 5


FRAGMENTS = [
    *(text.encode() for text in CLEAN.values()),
    *b'" , ; \t \n \r { } [ ] : text file_name B-X \xff \xfe \0 1e999'.split(b" "),
]
FRAGMENTS += [
    b'{"id":1,"text":"a","status":"ok","concepts":[{}]}\n',
    b'{"text":"a","gold":[1]}\n',
    b'{"images":1}',
    b"file_name,text\n",
]
READERS = [
    read_sentences,
    lambda path: read_sentences(path, split=True),
    read_gold,
    read_results,
    lines.read_vocabulary,
    lambda path: read_captions(path, None, "utf-8"),
    lambda path: phraselens.open_labeler(f"watson:{path}").replies,
]


@pytest.mark.parametrize("suffix", ["txt", "csv", "tsv", "jsonl", "json", "conll", "parquet", "csv.gz"])
def test_every_reader_parses_or_names_the_file(tmp_path, suffix):
    @given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=3), max_size=12))
    def check(fragments):
        (path := tmp_path / f"input.{suffix}").write_bytes(b"".join(fragments))
        for reader in READERS:
            try:
                list(reader(path))
            except (UsageError, phraselens.ModelError) as error:
                assert path.name in str(error)

    check()


@pytest.mark.parametrize(
    "content", ["id,type,message\n1,text,hello\n", "who,type,message\nann,text,hello\n", "a\nb\nc\nd\ntext\ne\n"]
)
def test_a_data_row_is_not_taken_for_the_header(tmp_path, content):
    (path := tmp_path / "a.csv").write_text(content)
    with pytest.raises(UsageError, match=r"line 1.*text_column"):
        list(read_sentences(path))


@pytest.mark.parametrize("content", ["id\ttext\tplace, year\n1\ta, b\tx, 1\n", "id;text;Preis, netto\n1;a, b;3,5\n"])
def test_a_comma_in_the_header_is_not_the_separator(tmp_path, content):
    (path := tmp_path / "a.csv").write_text(content)
    assert [sentence.text for sentence in read_sentences(path)] == ["a, b"]


def conllu(*rows):
    return "".join("\t".join([number, form, *"_______", notes]) + "\n" for number, form, notes in rows)


@pytest.mark.parametrize(
    "content",
    [
        "in|ADP|O New|X|B-LOC York|X|I-LOC\n",
        "in|O\nNew|B-LOC\nYork|I-LOC\n",
        "# text = in I\n1\tin\tO\t-\n2\tNew\tB-LOC\t-\n3\tYork\tI-LOC\t-\n",
        "in\tO\nNew York\tB-LOC\n",
        conllu(("1", "in", "NE=O"), ("1.1", "is", "_"), ("2", "New", "NE=B-LOC"), ("3", "York", "NE=I-LOC")),
    ],
)
def test_conll_dialects(tmp_path, content):
    (path := tmp_path / "a.iob").write_text(f"{content}\n{content}")
    assert [(gold.sentence.text, gold.spans) for gold in read_gold(path)] == [("in New York", [(3, 11)])] * 2


def test_conllu_gives_the_text_as_written(tmp_path):
    rows = [("1-2", "del", "_"), ("1", "de", "_"), ("2", "el", "_"), ("3", "mar", "SpaceAfter=No"), ("4", ".", "_")]
    (path := tmp_path / "a.conllu").write_text(f"# sent_id = s7\n{conllu(*rows)}")
    [sentence] = read_sentences(path)
    assert (sentence.id, sentence.text, sentence.tokens) == ("s7", "del mar.", [(0, 3), (4, 7), (7, 8)])


def test_a_token_with_a_space_is_not_cut_short(tmp_path):
    (path := tmp_path / "a.conll").write_text("He _ O\nNew York _ B-LOC\ntaxi _ I-LOC\n")
    with pytest.raises(UsageError, match=r"line 2.*tabs"):
        read_gold(path)


@pytest.mark.parametrize(
    ("content", "count"),
    [
        ("We had our lunch at the old Tin\nKettle down by the river.\n", 1),
        ("We had our lunch there with Dr.\nWatson, down by the river.\n", 1),
        ("Chapter One\nWe had our lunch down by the river.\nIt rained.\n", 3),
        ("A dog runs on the wet sand\nTwo men sit on a long bench\n", 2),
    ],
)
def test_wrapped_lines_are_joined_and_others_are_not(tmp_path, content, count):
    (path := tmp_path / "a.txt").write_text(content)
    assert len(list(read_sentences(path, split=True))) == count


def test_gold_json_under_other_text_says_so(tmp_path):
    (path := tmp_path / "gold.jsonl").write_text('```json\n{"text": "a hot dog", "gold": [[2, 9]]}\n```\n')
    with pytest.raises(UsageError, match=r"line 2.*lines above"):
        read_gold(path)

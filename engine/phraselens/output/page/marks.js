// A mark is keyed by its sentence and span, one storage entry each, so it holds in a later report and in other tabs.
// "added" is a right span that was not the answer. Where the browser allows no storage, marks last until it closes.
const marks = new Map(); // by sentence, then by "start:end"
let marksOfOtherSentences = [];

function remember(id, verdict) {
  const [prefix, key, start, end] = id.split(":");
  if (prefix !== "phraselens") return;
  if (!marks.has(key)) marks.set(key, new Map());
  verdict ? marks.get(key).set(`${start}:${end}`, verdict) : marks.get(key).delete(`${start}:${end}`);
}
try { for (const [id, verdict] of Object.entries(localStorage)) remember(id, verdict); } catch {}

function marksOf(card) {
  const entries = [...(marks.get(card.key) ?? [])].map(([place, verdict]) => [...place.split(":").map(Number), verdict]);
  return entries.map(([start, end, verdict]) => ({ start, end, verdict })).sort((a, b) => a.start - b.start || a.end - b.end);
}
const markOf = (card, { start, end }) => marks.get(card.key)?.get(`${start}:${end}`);

function setMark(card, { start, end }, verdict) {
  const id = `phraselens:${card.key}:${start}:${end}`;
  remember(id, verdict);
  try { verdict ? localStorage.setItem(id, verdict) : localStorage.removeItem(id); } catch {}
}

// Of spans that share a word, only one can be right.
function markRight(card, chosen) {
  const isSame = (other) => other.start === chosen.start && other.end === chosen.end;
  const overlaps = (other) => other.start < chosen.end && chosen.start < other.end && !isSame(other);
  const { answers } = card.runs[0];
  for (const other of marksOf(card).filter(overlaps)) if (other.verdict !== "wrong") setMark(card, other, null);
  for (const answer of answers.filter(overlaps)) setMark(card, answer, "wrong");
  setMark(card, chosen, answers.some(isSame) ? "right" : "added");
}

function downloadMarks() {
  const distinct = new Map(cards.toReversed().map((card) => [card.key, card]));
  const marked = cards.filter((card) => distinct.get(card.key) === card && marksOf(card).length).map((card) => {
    const spans = (...verdicts) => marksOf(card).filter((x) => verdicts.includes(x.verdict)).map((x) => [x.start, x.end]);
    return { id: card.id, text: card.text, gold: spans("right", "added"), wrong: spans("wrong"), added: spans("added") };
  });
  const lines = [...marked, ...marksOfOtherSentences].map((line) => JSON.stringify(line) + "\n");
  element("a", { href: URL.createObjectURL(new Blob(lines)), download: "marks.jsonl" }).click();
}

// Gives what to tell the reader.
async function loadMarks(file) {
  const isSpans = (spans) => Array.isArray(spans) && spans.every((pair) => pair.length === 2 && pair.every(Number.isInteger));
  const byText = new Map(cards.map((card) => [card.text, card]));
  let lines;
  try {
    lines = (await file.text()).split("\n").filter((line) => line.trim()).map((line) => ({ wrong: [], added: [], ...JSON.parse(line) }));
    if (!lines.every((line) => typeof line.text === "string" && [line.gold, line.wrong, line.added].every(isSpans))) throw Error();
  } catch {
    return `${file.name} is not a file of marks. Nothing was changed.`;
  }
  const here = lines.filter((line) => byText.has(line.text));
  for (const line of here) {
    for (const [verdict, spans] of Object.entries({ right: line.gold, added: line.added, wrong: line.wrong })) {
      for (const [start, end] of spans) setMark(byText.get(line.text), { start, end }, verdict);
    }
  }
  const others = [...marksOfOtherSentences, ...lines.filter((line) => !byText.has(line.text))];
  marksOfOtherSentences = [...new Map(others.map((line) => [line.text, line])).values()];
  return `${here.length} of the file's ${lines.length} sentences are on this page.`;
}

// The whole words that the reader has selected in one sentence. Offsets count code points, as Python's do.
function selectedWords() {
  const range = getSelection().rangeCount && getSelection().getRangeAt(0);
  const article = range && !range.collapsed && range.startContainer.parentElement?.closest("article");
  const sentence = article && article.querySelector(".sentence");
  if (!sentence || !range.intersectsNode(sentence)) return null;
  const offsetOf = (node, offset) => {
    const before = new Range();
    before.setStart(sentence, 0);
    before.setEnd(node, offset);
    return [...before.toString()].length;
  };
  const { card } = article;
  const first = card.ends.findIndex((end) => end > offsetOf(range.startContainer, range.startOffset));
  const last = card.starts.findLastIndex((start) => start < offsetOf(range.endContainer, range.endOffset));
  return first >= 0 && first <= last ? { card, start: card.starts[first], end: card.ends[last] } : null;
}

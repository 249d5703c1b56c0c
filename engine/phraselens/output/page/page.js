"use strict";
const { cards, pictures, markable } = JSON.parse(document.getElementById("data").textContent);
const CARDS_AT_ONCE = 40;
const byId = (id) => document.getElementById(id);
const fold = (text) => text.normalize("NFKC").toLowerCase();
const short = (value) => (typeof value === "number" ? String(Number(value.toPrecision(3))) : String(value));
const textOf = (card) => card.pieces.map(([text]) => text).join("");

// Children that are strings become text nodes, so nothing in the data is ever parsed as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}
const span = (className, text) => text && element("span", { className }, text);
const row = (...cells) => element("tr", {}, cells.map((cell) => element("td", {}, element("bdi", {}, cell))));

// A mark is keyed by its sentence and span, one storage entry each, so it holds in a later report and in other tabs.
// Where the browser allows no storage, marks last until the page is closed.
const VERDICTS = { right: "gold", wrong: "wrong" };
const marks = new Map();
const markId = (card, start, end) => `phraselens:${card.key}:${start}:${end}`;
let marksOfOtherSentences = [];
try { for (const [id, verdict] of Object.entries(localStorage)) if (id.startsWith("phraselens:")) marks.set(id, verdict); } catch {}

function drawMarks() {
  for (const button of document.querySelectorAll(".marks button")) {
    button.setAttribute("aria-pressed", marks.get(button.value) === button.className);
  }
}

function setMark(id, verdict) {
  verdict ? marks.set(id, verdict) : marks.delete(id);
  try { verdict ? localStorage.setItem(id, verdict) : localStorage.removeItem(id); } catch {}
}

addEventListener("storage", ({ key, newValue }) => {
  if (key?.startsWith("phraselens:")) newValue ? marks.set(key, newValue) : marks.delete(key);
  drawMarks();
});

function markButtons(card, answer) {
  const value = markId(card, answer.start, answer.end);
  const buttons = Object.keys(VERDICTS).map((verdict) => {
    const onclick = () => { setMark(value, marks.get(value) === verdict ? null : verdict); drawMarks(); };
    return element("button", { className: verdict, value, onclick }, verdict);
  });
  return element("span", { className: "marks" }, buttons);
}

function downloadMarks() {
  const byKey = new Map(cards.toReversed().map((card) => [card.key, { id: card.id, text: textOf(card), gold: [], wrong: [] }]));
  for (const [id, verdict] of [...marks].sort()) {
    const [, key, start, end] = id.split(":");
    byKey.get(key)?.[VERDICTS[verdict]]?.push([Number(start), Number(end)]);
  }
  const marked = [...new Set(cards.map((card) => byKey.get(card.key)))].filter((line) => line.gold.length + line.wrong.length);
  const lines = [...marked, ...marksOfOtherSentences].map((line) => JSON.stringify(line) + "\n");
  element("a", { href: URL.createObjectURL(new Blob(lines)), download: "marks.jsonl" }).click();
}

async function loadMarks(file) {
  const isSpans = (spans) => Array.isArray(spans) && spans.every((pair) => pair.length === 2 && pair.every(Number.isInteger));
  const byText = new Map(cards.map((card) => [textOf(card), card]));
  let lines;
  try {
    lines = (await file.text()).split("\n").filter((line) => line.trim()).map((line) => ({ wrong: [], ...JSON.parse(line) }));
    if (!lines.every((line) => typeof line.text === "string" && isSpans(line.gold) && isSpans(line.wrong))) throw Error();
  } catch {
    byId("loaded").textContent = `${file.name} is not a file of marks. Nothing was changed.`;
    return;
  }
  const here = lines.filter((line) => byText.has(line.text));
  for (const line of here) {
    for (const [verdict, field] of Object.entries(VERDICTS)) {
      for (const [start, end] of line[field]) setMark(markId(byText.get(line.text), start, end), verdict);
    }
  }
  const others = [...marksOfOtherSentences, ...lines.filter((line) => !byText.has(line.text))];
  marksOfOtherSentences = [...new Map(others.map((line) => [line.text, line])).values()];
  byId("loaded").textContent = `${here.length} of the file's ${lines.length} sentences are on this page.`;
  drawMarks();
}

function figure([number, label, noisy]) {
  const { src, title = "", link = "", licence } = pictures[number];
  const credit = [title, licence].filter(Boolean).join(" · ");
  let picture = src ? element("img", { src, alt: title, title: credit }) : element("div", { className: "absent" }, "missing");
  if (/^https?:\/\//i.test(link)) picture = element("a", { href: link, target: "_blank", rel: "noreferrer" }, picture);
  const caption = label && element("figcaption", { dir: "auto" }, label, noisy && " (noisy)");
  return element("figure", { className: noisy ? "noisy" : "" }, picture, caption);
}

function answerView(card, answer) {
  const parts = Object.entries(answer.parts).map(([name, value]) => `${name.replaceAll("_", " ")} = ${short(value)}`.replaceAll(" ", "\u00a0"));
  const heading = element("div", { className: "heading" },
    span("by", answer.by), element("bdi", {}, answer.text), span("score", short(answer.score)),
    span(answer.verdict, answer.verdict), markable && markButtons(card, answer));
  const images = element("div", { className: "images" }, answer.images.map(figure));
  return element("section", {}, heading, images, parts.length && element("div", { className: "parts" }, parts.join(" · ")));
}

function cardView(card) {
  const pieces = card.pieces.map(([text, isConcept]) => (isConcept ? element("mark", {}, text) : text));
  const labels = card.labels?.map(([by, label, noisy]) => row(by, span(noisy ? "noisy" : "", label + (noisy ? " (noisy)" : ""))));
  const others = card.others?.map(([text, score, names]) => row(text, short(score), names.join(", ")));
  return element("article", {},
    span("id", String(card.id)),
    element("p", { className: "sentence", dir: "auto" }, pieces),
    card.note && element("p", { className: "note" }, card.note),
    card.gold && element("div", {}, span("by", "gold "), element("bdi", {}, card.gold.join(" · ") || "none")),
    labels && element("div", { className: "images" }, "picture" in card && figure([card.picture]), element("table", {}, labels)),
    card.answers.map((answer) => answerView(card, answer)),
    others?.length && element("details", { open: true }, element("summary", {}, "Runners-up"), element("table", {}, others)));
}

let chosen = [];
function showMore() {
  const shown = byId("cards").childElementCount;
  byId("cards").append(...chosen.slice(shown, shown + CARDS_AT_ONCE).map(cardView));
  byId("more").hidden = shown + CARDS_AT_ONCE >= chosen.length;
  drawMarks();
}

function choose() {
  const wanted = fold(byId("search").value.trim());
  const floor = byId("floor").value === "" ? -Infinity : Number(byId("floor").value);
  const direction = { input: 0, high: -1, low: 1 }[byId("order").value];
  chosen = cards.filter((card) => card.score >= floor && card.haystack.includes(wanted));
  chosen.sort((one, other) => direction * (one.score - other.score));
  byId("count").textContent = `${chosen.length.toLocaleString("en")} of ${cards.length.toLocaleString("en")}`;
  byId("cards").replaceChildren();
  showMore();
}

cards.forEach((card, place) => {
  const labels = [...card.answers.flatMap((answer) => answer.images), ...(card.labels ?? [])].map(([, label]) => label);
  const verdicts = card.answers.map((answer) => answer.verdict);
  Object.assign(card, { place, haystack: fold([textOf(card), card.note, ...labels, ...verdicts].join("\n")) });
});
for (const id of ["search", "order", "floor"]) byId(id)[id === "order" ? "onchange" : "oninput"] = choose;
byId("more").onclick = showMore;
if (markable) {
  byId("download").onclick = downloadMarks;
  byId("load").onclick = () => byId("file").click();
  byId("file").onchange = ({ target }) => target.files[0] && loadMarks(target.files[0]).then(() => { target.value = ""; });
}
choose();

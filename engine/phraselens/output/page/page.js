"use strict";
const { cards, pictures, markable, key } = JSON.parse(document.getElementById("data").textContent);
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

// Marks outlive a reload where the browser allows storage, and work without it where it does not.
let marks = {};
try { marks = JSON.parse(localStorage.getItem(key)) ?? {}; } catch {}
const markId = (card, answer) => `${card.place}:${answer.start}:${answer.end}`;

function markButtons(card, answer) {
  const id = markId(card, answer);
  const buttons = ["right", "wrong"].map((verdict) => element("button", { className: verdict }, verdict));
  const draw = () => buttons.forEach((button) => button.setAttribute("aria-pressed", marks[id] === button.className));
  for (const button of buttons) {
    button.onclick = () => {
      marks[id] = marks[id] === button.className ? undefined : button.className;
      try { localStorage.setItem(key, JSON.stringify(marks)); } catch {}
      draw();
    };
  }
  draw();
  return element("span", { className: "marks" }, buttons);
}

function downloadMarks() {
  const lines = cards.flatMap((card) => {
    const [gold, wrong] = ["right", "wrong"].map((verdict) =>
      card.answers.filter((answer) => marks[markId(card, answer)] === verdict).map(({ start, end }) => [start, end]));
    return gold.length + wrong.length ? [JSON.stringify({ id: card.id, text: textOf(card), gold, wrong }) + "\n"] : [];
  });
  element("a", { href: URL.createObjectURL(new Blob(lines)), download: "marks.jsonl" }).click();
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
if (markable) byId("download").onclick = downloadMarks;
choose();

const CARDS_AT_ONCE = 40;
const fold = (text) => text.normalize("NFKC").toLowerCase();
const articles = () => [...byId("cards").children];
const scoreOf = (card) => card.score ?? card.term?.score ?? shownRuns(card)[0].answers[0]?.score ?? 0;
const ORDERS = {
  input: () => 0,
  high: (one, other) => scoreOf(other) - scoreOf(one),
  low: (one, other) => scoreOf(one) - scoreOf(other),
  unsure: (one, other) => shownRuns(one)[0].lead - shownRuns(other)[0].lead,
  alphabet: (one, other) => one.term.term.localeCompare(other.term.term),
};
let chosen = [];
let current = null; // the card that the keys act on

function showMore() {
  const shown = byId("cards").childElementCount;
  byId("cards").append(...chosen.slice(shown, shown + CARDS_AT_ONCE).map(cardView));
  byId("more").hidden = shown + CARDS_AT_ONCE >= chosen.length;
}

function choose() {
  const wanted = fold(byId("search").value.trim());
  const floor = byId("floor").value === "" ? -Infinity : Number(byId("floor").value);
  const isWanted = (card) => !byId("misses")?.value || shownRuns(card)[0].isMiss;
  chosen = cards.filter((card) => isWanted(card) && scoreOf(card) >= floor && card.haystack.includes(wanted));
  chosen.sort(ORDERS[byId("order").value]);
  byId("count").textContent = `${chosen.length.toLocaleString("en")} of ${cards.length.toLocaleString("en")}`;
  byId("cards").replaceChildren();
  current = null;
  showMore();
}

// Draws again the cards of this one's sentence, or all.
function redraw(card) {
  for (const article of articles().filter((own) => !card || own.card === card || (card.key && own.card.key === card.key))) {
    const hadFocus = article.contains(document.activeElement);
    const drawn = cardView(article.card);
    article.replaceWith(drawn);
    if (hadFocus) drawn.focus({ preventScroll: true });
  }
  if (markable) byId("marked").textContent = `${cards.filter((own) => marks.get(own.key)?.size).length.toLocaleString("en")} marked`;
}

function move(step) {
  const place = Math.max(0, Math.min(chosen.length - 1, chosen.indexOf(current) + step));
  if (place >= byId("cards").childElementCount) showMore();
  articles()[place]?.focus({ preventScroll: true });
  articles()[place]?.scrollIntoView({ block: "center" });
  current = chosen[place] ?? null;
}

function markSelection() {
  const words = selectedWords();
  if (!words) return;
  markRight(words.card, words);
  getSelection().removeAllRanges();
  redraw(words.card);
}

function onKey({ key, target, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey || target.matches("input, select")) return;
  if (key === "j" || key === "k") return move(key === "j" ? 1 : -1);
  if (key === "s" && markable) return markSelection();
  const [card, run] = [current, current && shownRuns(current)[0]];
  if (!run) return;
  const rival = run.rivals[run.shown ?? 0];
  const marking = {
    r: () => run.answers.forEach((answer) => markRight(card, answer)),
    w: () => run.answers.forEach((answer) => setMark(card, answer, "wrong")),
    a: () => rival && markRight(card, rival),
    u: () => marksOf(card).forEach((mark) => setMark(card, mark, null)),
  };
  if (run.rivals[Number(key) - 1]) run.shown = Number(key) - 1;
  else if (markable && Object.hasOwn(marking, key)) marking[key]();
  else return;
  redraw(card);
  if (key === "r" || key === "a") move(1);
}

for (const card of cards) {
  const spans = [...(card.runs ?? []).flatMap((run) => run.answers), ...(card.mention ? [card.mention] : [])];
  const labels = [...spans.flatMap((own) => own.images), ...(card.labels ?? [])].map(([, label]) => label);
  const notes = [card.note, ...(card.runs ?? []).map((run) => run.note), ...spans.flatMap((own) => [own.verdict, own.kind])];
  card.haystack = fold([card.text, card.term?.term, ...(card.term?.variants ?? []), ...labels, ...notes].join("\n"));
}
if (!cards[0]?.runs) byId("unsure")?.remove();
for (const id of ["search", "floor"]) byId(id).oninput = choose;
for (const list of document.querySelectorAll("select")) list.onchange = () => { choose(); list.blur(); };
byId("more").onclick = showMore;
byId("cards").addEventListener("focusin", ({ target }) => { current = target.closest("article").card; });
addEventListener("keydown", onKey);
if (markable) {
  byId("download").onclick = downloadMarks;
  byId("load").onclick = () => byId("file").click();
  byId("file").onchange = async ({ target }) => {
    if (target.files[0]) byId("loaded").textContent = await loadMarks(target.files[0]);
    target.value = "";
    redraw();
  };
  byId("selection").onpointerdown = (event) => event.preventDefault(); // or the press would end the selection
  byId("selection").onclick = markSelection;
  document.addEventListener("selectionchange", () => {
    const words = selectedWords();
    byId("selection").hidden = !words;
    if (words) byId("selection").textContent = `Mark “${slice(words.card, words.start, words.end)}” right`;
  });
  addEventListener("storage", ({ key, newValue }) => { if (key) remember(key, newValue); redraw(); });
}
choose();
if (markable) redraw({});

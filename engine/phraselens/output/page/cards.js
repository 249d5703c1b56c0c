const slice = (card, start, end) => [...card.text].slice(start, end).join("");
const kindOf = ({ kind, proper }) => kind && (proper ? `${kind}, a name` : kind);
const shownRuns = (card) => (card.runs ?? []).filter((run) => [run.by, ""].includes(byId("misses")?.value ?? ""));

function figure([number, label, noisy, source]) {
  const { src, title = "", link = "", licence } = pictures[number];
  const credit = [title, licence].filter(Boolean).join(" · ");
  let picture = src ? element("img", { src, alt: title, title: credit }) : div("absent", "missing");
  if (/^https?:\/\//i.test(link)) picture = element("a", { href: link, target: "_blank", rel: "noreferrer" }, picture);
  const caption = element("figcaption", { dir: "auto" }, span("label", label && label + (noisy ? " (noisy)" : "")), span("source", source));
  return element("figure", { className: noisy ? "noisy" : "" }, picture, caption);
}

function sentenceView(card, spans) {
  const characters = [...card.text];
  let done = 0;
  const pieces = spans.toSorted((a, b) => a.start - b.start).map(({ start, end }) => {
    const before = characters.slice(done, start).join("");
    done = end;
    return [before, element("mark", {}, characters.slice(start, end).join(""))];
  });
  return element("p", { className: "sentence", dir: "auto" }, pieces, characters.slice(done).join(""));
}

function button(className, text, isPressed, act) {
  const node = element("button", { className, onclick: act }, isolated(text));
  if (isPressed !== null) node.setAttribute("aria-pressed", isPressed);
  return node;
}

function markButtons(card, own, verdicts) {
  const current = markOf(card, own)?.replace("added", "right");
  return element("span", { className: "marks" }, verdicts.map((verdict) => button(verdict, verdict, current === verdict, () => {
    if (current === verdict) setMark(card, own, null);
    else verdict === "right" ? markRight(card, own) : setMark(card, own, "wrong");
    redraw(card);
  })));
}

function spanView(card, own, className, by, verdicts) {
  const heading = div("heading", span("by", by), isolated(own.text), span("kind", kindOf(own)), span("score", short(own.score)),
    span(own.verdict, own.verdict), markable && markButtons(card, own, verdicts));
  return element("section", { className }, heading, div("images", own.images.map(figure)));
}

function partsView(spans) {
  const names = Object.keys(spans[0].parts).filter((name) => !spans[0].inLogOdds || spans.some((own) => own.parts[name]));
  const rows = names.map((name) => row("td", partNames[name] ?? name, ...spans.map((own) => short(own.parts[name]))));
  const heading = spans[0].inLogOdds ? "What each stage gave, in log-odds" : "Parts of the score";
  return names.length && element("table", { className: "parts" }, row("th", heading, ...spans.map((own) => own.text)), rows);
}

function runView(card, run) {
  const rival = run.rivals[run.shown ?? 0];
  const tabs = run.rivals.map((own, place) => button("tab", `${own.text} · ${short(own.score)}`, own === rival, () => {
    run.shown = place;
    redraw(card);
  }));
  const contest = (answer, opponent) => [
    div("contest", answer && spanView(card, answer, "winner", run.by, ["right", "wrong"]),
      opponent && spanView(card, opponent, "rival", "runner-up", ["right"])),
    opponent && element("p", { className: "why" }, opponent.why),
    (opponent || answer.images.length || !answer.kind) && partsView([answer, opponent].filter(Boolean))].filter(Boolean);
  const contests = run.answers.map((answer, place) => contest(answer, rival?.against === place && rival));
  return div("run", run.note && element("p", { className: "note" }, [run.by, run.note].filter(Boolean).join(": ")),
    run.answers.length ? contests : rival && contest(null, rival),
    tabs.length > 1 && div("tabs", span("by", "Runners-up"), tabs));
}

function ownMarksView(card) {
  const { answers } = card.runs[0];
  const isAnswer = ({ start, end }) => answers.some((answer) => answer.start === start && answer.end === end);
  const own = marksOf(card).filter((mark) => mark.verdict !== "wrong" && !isAnswer(mark));
  const drop = (mark) => () => { setMark(card, mark, null); redraw(card); };
  return own.length && div("own", span("by", "Your answer"), own.map((x) => button("right", `${slice(card, x.start, x.end)} ×`, null, drop(x))));
}

function termView(card) {
  const { term, variants, count, documents, labels } = card.term;
  const about = [kindOf(card.term), counted(count, "use"), counted(documents, "document"), ...(labels.length ? [`seen as ${labels.join(", ")}`] : [])];
  return [element("h2", { dir: "auto" }, term), div("by", about.filter(Boolean).join(" · ")),
    variants.length && div("by", "Also ", isolated(variants.join(" · "))),
    div("images", card.mention.images.map(figure)), sentenceView(card, [card.mention])];
}

function cardView(card) {
  const runs = shownRuns(card);
  const labels = card.labels?.map(([by, label, noisy]) => row("td", by, span(noisy ? "noisy" : "", label + (noisy ? " (noisy)" : ""))));
  const className = [card.term && "term", marksOf(card).length && markable && "marked"].filter(Boolean).join(" ");
  return element("article", { card, className, tabIndex: -1 },
    span("id", String(card.id)),
    card.term ? termView(card) : sentenceView(card, runs[0]?.answers ?? []),
    card.note && element("p", { className: "note" }, card.note),
    card.gold && div("", span("by", "gold "), isolated(card.gold.join(" · ") || "none")),
    markable && ownMarksView(card),
    labels && div("images", "picture" in card && figure([card.picture]), element("table", {}, labels)),
    runs.map((run) => runView(card, run)));
}

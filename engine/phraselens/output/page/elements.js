const { cards, pictures, partNames, markable } = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const short = (value) => (typeof value === "number" ? String(Number(value.toPrecision(3))) : String(value ?? ""));
const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

// Children that are strings become text nodes, so nothing in the data is ever parsed as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat(2).filter(Boolean));
  return node;
}
const div = (className, ...children) => element("div", { className }, ...children);
const span = (className, text) => text && element("span", { className }, text);
const isolated = (text) => element("bdi", {}, text);
const row = (tag, ...cells) => element("tr", {}, cells.map((cell) => element(tag, {}, isolated(cell))));

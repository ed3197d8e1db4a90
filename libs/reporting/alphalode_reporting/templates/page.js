"use strict";
// Searches the trials. Their text reaches the page only as text nodes.
const COLUMNS = [
  "id", "name", "status", "stage", "author", "rankIc", "t", "reason", "hypothesis", "code", "direction", "parents",
];
const PAGE_SIZE = 25;
const ledger = JSON.parse(document.getElementById("ledger").textContent);
const pages = new Map(Object.entries(ledger.pages));
const trials = ledger.trials.map((row) => Object.fromEntries(COLUMNS.map((name, index) => [name, row[index]])));
const [query, outcome, matches, results, moreButton] = ["query", "outcome", "matches", "found", "more"].map((id) =>
  document.getElementById(id),
);
let matching = [];
let shown = 0;

function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function renderDetails(trial) {
  const parents = trial.parents.split(" ").filter(Boolean);
  const links = parents.flatMap((id) => [" ", createElement("a", { href: `#trial=${encodeURIComponent(id)}` }, id)]);
  const page = pages.has(trial.id) ? [" · ", createElement("a", { href: `#${pages.get(trial.id)}` }, "Its page")] : [];
  const cell = createElement(
    "td",
    { colSpan: 6, className: "text" },
    createElement("p", { className: "prose" }, trial.hypothesis),
    createElement("pre", { hidden: !trial.code }, trial.code),
    createElement("p", { className: "muted" }, trial.direction, links.length ? " · from" : "", ...links, ...page),
  );
  return createElement("tr", { className: "details" }, cell);
}

function renderRow(trial) {
  const toggle = createElement("button", { type: "button", className: "id", ariaExpanded: "false" }, trial.id);
  const tableRow = createElement(
    "tr",
    { className: "trial" },
    createElement("td", {}, toggle),
    createElement("td", { className: "text" }, trial.name, createElement("small", {}, `by ${trial.author}`)),
    createElement("td", {}, createElement("span", { className: trial.status === "accepted" ? "tag out" : "tag" }, trial.status)),
    createElement("td", { className: "n" }, trial.rankIc),
    createElement("td", { className: "n" }, trial.t),
    createElement("td", { className: "text muted" }, trial.reason),
  );
  tableRow.addEventListener("click", () => {
    const isExpanded = toggle.ariaExpanded === "true";
    toggle.ariaExpanded = String(!isExpanded);
    if (isExpanded) tableRow.nextSibling.remove();
    else tableRow.after(renderDetails(trial));
  });
  return tableRow;
}

function showMore() {
  results.append(...matching.slice(shown, (shown += PAGE_SIZE)).map(renderRow));
  moreButton.hidden = shown >= matching.length;
}

function search() {
  const words = query.value.toLowerCase().split(/\s+/).filter(Boolean);
  const getSearchText = (trial) => (trial.text ??= Object.values(trial).join("\n").toLowerCase());
  const matchesOutcome = (trial) => [trial.status, `lost=${trial.stage}`, ""].includes(outcome.value);
  matching = trials.filter((trial) => matchesOutcome(trial) && words.every((word) => getSearchText(trial).includes(word)));
  // A trial whose id equals the query is listed before those that only mention it.
  const exactIndex = matching.findIndex((trial) => trial.id.toLowerCase() === words.join(" "));
  if (exactIndex > 0) matching.unshift(...matching.splice(exactIndex, 1));
  matches.value = `${matching.length.toLocaleString("en")} of ${trials.length.toLocaleString("en")}`;
  results.replaceChildren();
  shown = 0;
  showMore();
  if (exactIndex >= 0) results.firstChild.click();
}

function applyUrlHash() {
  const params = new URLSearchParams(location.hash.slice(1));
  if (!params.has("trial") && !params.has("lost")) return;
  query.value = params.get("trial") ?? "";
  outcome.value = params.has("lost") ? `lost=${params.get("lost")}` : "";
  search();
  document.getElementById("trials").scrollIntoView();
}

query.addEventListener("input", search);
outcome.addEventListener("change", search);
moreButton.addEventListener("click", showMore);
window.addEventListener("hashchange", applyUrlHash);
// A link to the current hash fires no hashchange event.
document.addEventListener("click", (event) => event.target.hash === location.hash && applyUrlHash());
search();
applyUrlHash();

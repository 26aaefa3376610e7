"use strict";
// Text from the repository is inserted only as text nodes, never as HTML.
const PAGE_SIZE = 50;
const DEFAULT_STATUSES = ["high", "medium", "fixed"];

const getElement = (id) => document.getElementById(id);
const form = getElement("filters");
// The controls' names are the keys of the URL fragment, so existing links depend on them.
const { text: searchInput, standing: statusSelect, pass: passSelect, folder: directorySelect } = form.elements;
const findings = decodeFindings(JSON.parse(getElement("data").textContent));
let matchingFindings = [];

// Each row has one index into `strings` for each name in `fields`.
function decodeFindings({ fields, strings, rows }) {
  return rows.map((row) => Object.fromEntries(fields.map((name, index) => [name, strings[row[index]]])));
}

function createElement(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

// Returns strings and, for each span in backticks, a <code> element.
function renderCodeSpans(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? createElement("code", "", part) : part));
}

function renderCard(finding) {
  const summary = createElement(
    "summary",
    "",
    createElement("span", `tag ${finding.status}`, finding.status),
    createElement("code", "", finding.location),
    createElement("span", "quiet", finding.rule + (finding.state === "returned" ? " · returned" : "")),
    createElement("span", "said", ...renderCodeSpans(finding.message)),
  );
  const card = createElement("details", "card", summary);
  if (finding.quote) card.append(createElement("pre", "", finding.quote));
  const isFixed = finding.status === "fixed";
  const details = [
    ["Why", finding.why],
    ["Fix", isFixed ? "" : finding.remedy],
    [isFixed ? "How" : "Reason", finding.reason],
    ["Evidence", finding.evidence],
    ["Id", `\`${finding.id}\``],
  ];
  for (const [label, text] of details) {
    if (text) card.append(createElement("p", "", createElement("b", "", `${label}: `), ...renderCodeSpans(text)));
  }
  return card;
}

function appendNextPage() {
  const list = getElement("list");
  const start = list.children.length;
  list.append(...matchingFindings.slice(start, start + PAGE_SIZE).map(renderCard));
  const displayedCount = list.children.length;
  const totalCount = matchingFindings.length;
  getElement("more").hidden = displayedCount >= totalCount;
  getElement("count").textContent = totalCount
    ? `Showing ${displayedCount.toLocaleString("en")} of ${totalCount.toLocaleString("en")}`
    : "No finding matches these filters.";
}

function applyFilters() {
  const searchTerms = searchInput.value.toLowerCase().split(/\s+/);
  const [status, pass, directory] = [statusSelect.value, passSelect.value, directorySelect.value];
  const statuses = status ? [status] : DEFAULT_STATUSES;
  matchingFindings = findings.filter((finding) => {
    finding.searchText ??= `${finding.location} ${finding.rule} ${finding.id} ${finding.message}`.toLowerCase();
    return (
      (status === "all" || statuses.includes(finding.status)) &&
      (!pass || finding.pass === pass) &&
      (!directory || finding.directory === directory) &&
      searchTerms.every((term) => finding.searchText.includes(term))
    );
  });
  getElement("list").replaceChildren();
  appendNextPage();
}

// `values` is keyed by control name. A control that it omits is cleared.
function setFilters(values) {
  for (const control of [searchInput, statusSelect, passSelect, directorySelect]) {
    control.value = values[control.name] ?? "";
  }
  applyFilters();
}

function saveFiltersToUrl() {
  const entries = [...new FormData(form)].filter(([, value]) => value);
  history.replaceState(null, "", `#${new URLSearchParams(entries)}`);
}

function loadFiltersFromUrl() {
  setFilters(Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
}

form.addEventListener("input", () => {
  applyFilters();
  saveFiltersToUrl();
});
form.addEventListener("reset", () => {
  setFilters({});
  saveFiltersToUrl();
});
form.addEventListener("submit", (event) => event.preventDefault());
getElement("more").addEventListener("click", appendNextPage);
getElement("heat")?.addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  setFilters({ [passSelect.name]: target.dataset.pass, [directorySelect.name]: target.dataset.directory });
  saveFiltersToUrl();
  getElement("findings").scrollIntoView();
});
addEventListener("hashchange", loadFiltersFromUrl);
loadFiltersFromUrl();

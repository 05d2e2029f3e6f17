"use strict";
// Tables: searching, sorting and downloading. Labels reach the page only as text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const { tables, firstRows } = data;
for (const table of tables) table.rows = table.rows.map((row) => row.map((i) => data.texts[i]));
const MORE_ROWS = 200;
// A table up to this long, such as one row for each constituency, is printed whole.
const MOST_PRINTED = 700;
const collator = new Intl.Collator(undefined, { numeric: true });
const count = (n) => n.toLocaleString("en");

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const placeAddress = (place) => `#place=${encodeURIComponent(place)}`;
const placeLink = (place) => make("a", { href: placeAddress(place) }, place);
const places = new Set(tables.flatMap((table) => (table.card ? table.rows.map((row) => row[0]) : [])));

// "maori" finds "Māori", and "seat 4" finds "Seat 04".
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().replace(/\b0+(?=\d)/g, "");
const spaced = (text) => ` ${folded(text).split(/[\s(),:/]+/).filter(Boolean).join(" ")} `;

// The strictest reading that finds anything: the phrase in one label, then whole words, then parts.
function matching(items, typed, labelsOf) {
  const phrase = spaced(typed);
  const words = phrase.trim().split(" ");
  if (!words[0]) return items;
  const readings = [[phrase], words.map((word) => (/^\d+$/.test(word) ? ` ${word} ` : ` ${word}`)), words];
  for (const parts of readings) {
    const found = items.filter((item) => parts.every((part) => labelsOf(item).includes(part)));
    if (found.length) return found;
  }
  return [];
}

function numberIn(text) {
  const value = parseFloat(text.replace("−", "-").replace(/[<>,]/g, ""));
  const nudge = text.startsWith("<") ? -1e-6 : text.startsWith(">") ? 1e-6 : 0;
  return Number.isNaN(value) ? -Number.MAX_VALUE : value + nudge;
}

function download(table, rows) {
  // A spreadsheet would run a label that starts like a formula.
  const quoted = (label) => `"${label.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const line = (texts) => [...texts.slice(0, table.labels).map(quoted), ...texts.slice(table.columns.length)];
  const lines = [[...table.columns, ...table.data], ...rows].map((texts) => `${line(texts)}\r\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  make("a", { href, download: `${table.section} - ${table.title}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function enliven(box, table) {
  const status = box.querySelector(".status");
  const search = make("input", { type: "search", placeholder: "Search this table" });
  const more = make("button", { className: "more", type: "button" }, "Show more");
  const save = make("button", { className: "download", type: "button" }, "Download CSV");
  const headings = [...box.querySelectorAll("th")];
  const rows = table.rows.map((texts) => ({ texts }));
  const labelsOf = (row) => (row.key ??= row.texts.slice(0, table.labels).map(spaced).join("|"));
  let limit = firstRows;

  function cell(text, column) {
    const content = column === 0 && places.has(text) && table.placed ? placeLink(text) : text;
    return make("td", { className: column < table.labels ? "" : "number" }, content);
  }

  function show(most = limit) {
    const found = matching(rows, search.value, labelsOf);
    const shown = found.slice(0, most).map((row) => make("tr", {}, ...row.texts.slice(0, headings.length).map(cell)));
    box.querySelector("tbody").replaceChildren(...shown);
    const matched = search.value.trim() && ` that match “${search.value.trim()}”`;
    const partial = shown.length < rows.length;
    status.textContent = partial ? `Showing ${count(shown.length)} of ${count(found.length)} rows${matched}.` : "";
    more.hidden = shown.length === found.length;
  }

  function sortBy(column) {
    const heading = headings[column];
    const numeric = column >= table.labels;
    const rising = heading.ariaSort ? heading.ariaSort === "descending" : !numeric;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
    rows.forEach((row) => (row.value = numeric ? numberIn(row.texts[column]) : row.texts[column]));
    const compare = numeric ? (a, b) => a - b : collator.compare;
    rows.sort((a, b) => (rising ? 1 : -1) * compare(a.value, b.value));
    show();
  }

  table.placed = table.rows.every((row) => places.has(row[0]));
  headings.forEach((heading, column) => {
    const onclick = () => sortBy(column);
    heading.replaceChildren(make("button", { type: "button", onclick }, heading.textContent));
  });
  search.setAttribute("aria-label", `Search ${table.title}`);
  search.oninput = () => show((limit = firstRows));
  more.onclick = () => show((limit += MORE_ROWS));
  save.onclick = () => download(table, table.rows);
  const tools = make("div", { className: "tools" }, ...(rows.length > firstRows ? [search] : []), save);
  box.querySelector(".scroll").before(tools);
  status.after(more);
  addEventListener("beforeprint", () => show(rows.length <= MOST_PRINTED && !table.card ? Infinity : limit));
  addEventListener("afterprint", () => show());
  show();
}

document.querySelectorAll(".table").forEach((box, i) => enliven(box, tables[i]));

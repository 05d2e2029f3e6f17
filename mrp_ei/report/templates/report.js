"use strict";
// Users' labels reach the page only as text nodes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const { tables, colours, firstRows } = data;
for (const table of tables) table.rows = table.rows.map((row) => row.map((i) => data.texts[i]));
const MORE_ROWS = 200;
// A table up to this long, such as one row for each constituency, is printed whole.
const MOST_PRINTED = 700;
const collator = new Intl.Collator(undefined, { numeric: true });

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// "maori" finds "Māori".
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const wordsOf = (text) => folded(text).split(/\s+/).filter(Boolean);
const count = (n) => n.toLocaleString("en");

function numberIn(text) {
  const value = parseFloat(text.replace("−", "-").replace(/[<>,]/g, ""));
  const nudge = text.startsWith("<") ? -1e-6 : text.startsWith(">") ? 1e-6 : 0;
  return Number.isNaN(value) ? -Number.MAX_VALUE : value + nudge;
}

function cells(tag, texts, labels) {
  return texts.map((text, i) => make(tag, { className: i < labels ? "" : "number" }, text));
}

function enliven(box, table) {
  const status = box.querySelector(".status");
  const search = make("input", { type: "search", placeholder: "Search this table" });
  const more = make("button", { className: "more", type: "button" }, "Show more");
  const headings = [...box.querySelectorAll("th")];
  const rows = table.rows.map((texts) => ({ texts }));
  let limit = firstRows;

  function show(most = limit) {
    const words = wordsOf(search.value);
    const holds = (row) => words.every((w) => (row.key ??= folded(row.texts.join(" "))).includes(w));
    const found = rows.filter(holds);
    const shown = found.slice(0, most).map((row) => make("tr", {}, ...cells("td", row.texts, table.labels)));
    box.querySelector("tbody").replaceChildren(...shown);
    const matching = words.length ? ` that match “${search.value.trim()}”` : "";
    const partial = shown.length < rows.length;
    status.textContent = partial ? `Showing ${count(shown.length)} of ${count(found.length)} rows${matching}.` : "";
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

  headings.forEach((heading, column) => {
    const onclick = () => sortBy(column);
    heading.replaceChildren(make("button", { type: "button", onclick }, heading.textContent));
  });
  search.setAttribute("aria-label", `Search ${table.title}`);
  search.oninput = () => show((limit = firstRows));
  more.onclick = () => show((limit += MORE_ROWS));
  if (rows.length > firstRows) box.querySelector("h3").after(search);
  status.after(more);
  addEventListener("beforeprint", () => show(rows.length <= MOST_PRINTED && !table.card ? Infinity : limit));
  addEventListener("afterprint", () => show());
  show();
}

function bars(table, rows) {
  const shares = rows.every((row) => row[2].endsWith("%"));
  const longest = Math.max(...rows.map((row) => numberIn(row[2])));
  const line = (tag, texts, bar) => {
    const [name, ...numbers] = cells(tag, texts.slice(1), 1);
    return make("tr", {}, name, ...(shares ? [make(tag, { className: "track" }, bar)] : []), ...numbers);
  };
  const lines = rows.map((row) => {
    const bar = make("div", { className: "bar" });
    bar.style.width = `${(100 * numberIn(row[2])) / longest}%`;
    bar.style.background = colours[row[1]];
    return line("td", row, bar);
  });
  return make("table", {}, make("thead", {}, line("th", table.columns, "")), make("tbody", {}, ...lines));
}

function grid(table, rows) {
  const columns = [...new Set(rows.map((row) => row[2]))];
  const lines = [...new Set(rows.map((row) => row[1]))].map((name) => {
    const own = columns.map((column) => rows.find((row) => row[1] === name && row[2] === column) ?? []);
    const cell = (row) => make("td", { className: "number" }, row[3] ?? "", make("small", {}, row[4] ?? ""));
    return make("tr", {}, make("th", { scope: "row" }, name), ...own.map(cell));
  });
  const head = make("tr", {}, ...cells("th", [table.columns[1], ...columns], 1));
  return make("table", { className: "grid" }, make("thead", {}, head), make("tbody", {}, ...lines));
}

function lookUp(input) {
  const carded = tables.filter((table) => table.card);
  const places = [...new Set(carded.flatMap((table) => table.rows.map((row) => row[0])))];
  const card = document.getElementById("card");
  document.getElementById("places").append(...places.map((value) => make("option", { value })));
  input.oninput = () => {
    const words = wordsOf(input.value);
    const near = places.filter((place) => words.every((word) => folded(place).includes(word)));
    const named = (place) => [place, ...place.split(/ \(|\)$/)].some((part) => folded(part) === words.join(" "));
    const exact = near.includes(input.value) ? [input.value] : near.filter(named);
    const [place, ...others] = exact.length ? exact : near;
    if (!words.length) return card.replaceChildren();
    if (place === undefined || others.length) {
      const said = others.length ? `${count(near.length)} places match. Keep typing.` : "No place matches.";
      return card.replaceChildren(make("p", { className: "quiet" }, said));
    }
    card.replaceChildren(make("h3", { className: "part" }, place));
    for (const table of carded) {
      const rows = table.rows.filter((row) => row[0] === place);
      if (!rows.length) continue;
      const drawn = (table.card === "bars" ? bars : grid)(table, rows);
      card.append(make("h4", {}, table.section), make("div", { className: "scroll", tabIndex: 0 }, drawn));
    }
  };
}

document.querySelectorAll(".table").forEach((box, i) => enliven(box, tables[i]));
document.querySelectorAll("#place").forEach(lookUp);

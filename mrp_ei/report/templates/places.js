// The look-up, and the maps' read-outs: everything that the report says about one place.
const colours = new Map(Object.entries(data.colours));
const card = document.getElementById("card");
const finder = document.getElementById("place");
// A wider table goes on in further blocks, so that a sheet of paper holds every column.
const MOST_COLUMNS = 8;
// Smaller sources of an option's votes are added up.
const SLIGHT = 0.02;

const small = (text) => make("small", {}, text);
const quiet = (text) => make("p", { className: "quiet" }, text);
const scrolling = (table) => make("div", { className: "scroll", tabIndex: 0 }, table);
const sum = (rows) => rows.reduce((total, row) => total + Number(row.count), 0);
const people = (n) => `${count(n)} ${n === 1 ? "person" : "people"}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const distinct = (rows, key) => [...new Set(rows.map((row) => row[key]))];

function tableOf(className, headings, lines) {
  const head = make("tr", {}, ...headings.map((heading) => make("th", { scope: "col" }, ...[heading].flat())));
  return scrolling(make("table", { className }, make("thead", {}, head), make("tbody", {}, ...lines)));
}

function coloured(element, option, strength) {
  element.style.setProperty("--colour", colours.get(option) ?? "#888888");
  element.style.setProperty("--strength", Math.min(Math.max(strength, 0), 1));
  return element;
}

function bars(table, rows) {
  const texts = table.columns.slice(2);
  const lines = rows.map((row) => {
    const bar = row.Share ? coloured(make("div", { className: "share" }), row.Option, row.share) : "";
    const numbers = texts.map((column) => make("td", { className: "number" }, row[column]));
    return make("tr", {}, make("td", {}, row.Option), make("td", { className: "room" }, bar), ...numbers);
  });
  return [tableOf("bars", ["Option", "", ...texts], lines)];
}

// Rows and columns are the table's second and third labels.
function grid(table, rows, corner = table.columns[1], columns = distinct(rows, table.columns[2]), note = () => "") {
  const [, down, across] = table.columns;
  const [first, second] = table.columns.slice(table.labels);
  const width = Math.ceil(columns.length / Math.ceil(columns.length / MOST_COLUMNS));
  const cell = (row) => {
    if (!row) return make("td");
    const span = row[second] === row[first] ? "" : (row[second] ?? "").replace("% to", " to");
    return coloured(make("td", {}, row[first], small(span)), row[across], row.share || row.lower);
  };
  const blocks = [];
  for (let start = 0; start < columns.length; start += width) {
    const some = columns.slice(start, start + width);
    const lines = distinct(rows, down).map((name) => {
      const own = rows.filter((row) => row[down] === name);
      const assumed = own[0].mostly_prior === "1";
      const heading = make("th", { scope: "row" }, name + (assumed ? " †" : ""), small(people(Math.round(sum(own)))));
      const cells = some.map((column) => cell(own.find((row) => row[across] === column)));
      return make("tr", { className: assumed ? "assumed" : "" }, heading, ...cells);
    });
    if (start) blocks.push(quiet("The same rows, continued."));
    blocks.push(tableOf("grid", [corner, ...some.map((column) => [column, small(note(column))])], lines));
  }
  return blocks;
}

function sources(rows, columns, party) {
  const lines = columns.map((column) => {
    const own = rows.filter((row) => row.To === column && row.source_upper !== "");
    const size = (row) => Number(row.source_share || row.source_upper);
    const large = own.filter((row) => size(row) >= SLIGHT).sort((a, b) => size(b) - size(a));
    const span = (row) => `${Math.round(100 * row.source_lower)} to ${percent(row.source_upper)}`;
    const words = large.map((row) => `${row.From}${row.mostly_prior === "1" ? " †" : ""} ${row.source_share ? `${percent(row.source_share)} (${span(row)})` : span(row)}`);
    const rest = own.filter((row) => !large.includes(row) && row.source_share);
    if (rest.length && sum(rest) >= 0.005 * sum(own)) words.push(`all others ${percent(sum(rest) / sum(own))}`);
    const votes = make("td", { className: "number" }, count(Math.round(sum(own))));
    return make("tr", {}, make("th", { scope: "row" }, column, small(party(column))), votes, make("td", {}, words.join("; ")));
  });
  return tableOf("sources", ["To", "Votes", "Came from"], lines);
}

function transfers(table, rows) {
  const tied = (column) => rows.find((row) => row.To === column).Party || "";
  const party = (column) => (tied(column) === column ? "" : tied(column));
  const froms = distinct(rows, "From");
  // Columns follow their parties' rows, so that those who stayed lie along the diagonal.
  const rank = (column) => (froms.indexOf(tied(column) || column) + 1 || froms.length + 1);
  const columns = distinct(rows, "To").sort((a, b) => rank(a) - rank(b));
  const assumed = rows.some((row) => row.mostly_prior === "1");
  return [
    make("h5", {}, "Where each row’s people went"),
    quiet(`Shares of each row, with the ${table.columns.find((name) => /interval|Bounds/.test(name)).toLowerCase()}.`),
    ...grid(table, rows, "From ↓ to →", columns, party),
    ...(assumed ? [quiet("† This place’s own totals say little about the row. Its figures rest mostly or wholly on the prior: the model’s assumptions, and any other districts.")] : []),
    make("h5", {}, "Where each option’s votes came from"),
    sources(rows, columns, party),
  ];
}

function showPlace(place) {
  const link = make("a", { className: "permalink", href: placeAddress(place) }, "Link to this place");
  card.replaceChildren(make("h3", { className: "part" }, place), link);
  for (const table of tables.filter((table) => table.card)) {
    const keys = [...table.columns, ...table.data];
    const own = table.rows.filter((row) => row[0] === place);
    const rows = own.map((row) => Object.fromEntries(keys.map((key, i) => [key, row[i]])));
    if (!rows.length) continue;
    const caption = table.card === "grid" ? [quiet(table.caption)] : [];
    card.append(make("h4", {}, table.section), ...caption, ...{ bars, grid, transfers }[table.card](table, rows));
  }
}

function lookUp(typed) {
  const near = matching([...places], typed, spaced);
  const named = (place) => place.split(/ \(|\)$/).some((part) => spaced(part) === spaced(typed));
  const exact = places.has(typed) ? [typed] : near.filter(named);
  const found = exact.length ? exact : near;
  if (!typed.trim()) card.replaceChildren();
  else if (found.length === 1) showPlace(found[0]);
  else {
    const said = found.length ? `${count(found.length)} places match.` : "No place matches.";
    card.replaceChildren(quiet(said), make("ul", {}, ...found.slice(0, firstRows).map((place) => make("li", {}, placeLink(place)))));
  }
  return typed.trim() && found.length === 1 ? placeAddress(found[0]) : "#look-up";
}

if (finder) {
  document.getElementById("places").append(...[...places].map((value) => make("option", { value })));
  finder.oninput = () => history.replaceState(null, "", lookUp(finder.value));
}

for (const map of document.querySelectorAll("svg.map")) {
  const readout = map.nextElementSibling;
  const outline = map.appendChild(document.createElementNS(map.namespaceURI, "use"));
  outline.classList.add("chosen");
  readout.textContent = "Point at or tap an area.";
  map.onpointerover = map.onclick = (event) => {
    const { place } = event.target.dataset;
    if (place === undefined) return;
    outline.setAttribute("href", event.target.getAttribute("href"));
    readout.replaceChildren(places.has(place) ? placeLink(place) : place, event.target.textContent.slice(place.length));
  };
}

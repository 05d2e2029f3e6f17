// One page shows at a time, as the address says. The browser's own search still finds the others.
const pages = [...document.querySelectorAll(".page")];

function open(page) {
  for (const other of pages) other.hidden = other === page ? false : "until-found";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${page.id}` ? "page" : null;
    if (link.ariaCurrent) link.parentElement.scrollLeft = link.offsetLeft - 60;
  }
}

function follow() {
  const place = new URLSearchParams(location.hash.slice(1)).get("place");
  const target = document.getElementById(place === null ? location.hash.slice(1) : "look-up");
  const page = target?.closest(".page") ?? pages[0];
  if (place !== null && finder) lookUp((finder.value = place));
  open(page);
  if (target && target !== page) target.scrollIntoView();
  else requestAnimationFrame(() => scrollTo(0, 0));
}

pages.forEach((page) => page.addEventListener("beforematch", () => open(page)));
addEventListener("hashchange", follow);
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((part) => (part.open = true)));
follow();

// Sorting is all that needs a script, so the headings become buttons only here.
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const text = row => row.cells[heading.cellIndex].textContent;
  const number = row => parseFloat(text(row).replaceAll(",", ""));
  const numeric = heading.cellIndex > 0 && [...body.rows].some(row => !isNaN(number(row)));
  const was = heading.getAttribute("aria-sort");
  const sign = (was ? was === "ascending" : numeric) ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
  const order = numeric
    ? (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b))
    : (a, b) => sign * text(a).localeCompare(text(b), "en", { numeric: true });
  body.append(...[...body.rows].sort(order));
  if (heading.closest(".ranking")) {
    const way = numeric ? (sign < 0 ? "highest first" : "lowest first") : (sign < 0 ? "Z to A" : "A to Z");
    const column = heading.classList.contains("plot") ? "the interval's lower end" : heading.textContent;
    heading.closest("section").querySelector(".order").textContent = `Sorted by ${column}, ${way}.`;
  }
}

for (const heading of document.querySelectorAll("thead th:not(:empty)")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  button.title = "Sort by this column";
  button.addEventListener("click", () => sortBy(heading));
  heading.append(button);
}

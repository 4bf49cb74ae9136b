// A heading sorts the cases by its column. Those without a value stay at the end.
const headings = [...document.querySelectorAll("thead th")];
const body = document.querySelector("tbody");
headings.forEach((heading, column) => heading.addEventListener("click", () => {
  const rising = heading.ariaSort ? heading.ariaSort === "descending" : column === 0;
  const value = (row) => parseFloat(row.cells[column]?.dataset.value) * (rising ? 1 : -1);
  body.append(...[...body.rows].sort((a, b) => isNaN(value(a)) - isNaN(value(b)) || value(a) - value(b)));
  for (const other of headings) other.ariaSort = null;
  heading.ariaSort = rising ? "ascending" : "descending";
}));

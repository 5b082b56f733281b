const rows = [...document.querySelectorAll(".row")];

/** @type {Map<string, string>} The line of the input that each value came from. */
const lineOf = new Map();

for (const row of rows) {
  const parts = row.textContent.split(/(%[vs]\d+)/);
  if (parts[0] === "" && parts[2]?.includes(" = ")) lineOf.set(parts[1], row.dataset.line);
  row.replaceChildren(...parts.map((part, index) =>
    index % 2 ? Object.assign(document.createElement("span"), { className: "value", textContent: part }) : part));
}

document.querySelector("main").addEventListener("click", ({ target }) => {
  const row = target.closest(".row");
  const name = target.matches(".value") ? target.textContent : row?.textContent.match(/^%[vs]\d+/)?.[0];
  const line = (target.matches(".value") ? lineOf.get(name) : row?.dataset.line) ?? "0";
  for (const value of document.querySelectorAll(".value")) value.classList.toggle("marked", value.textContent === name);
  for (const other of rows) other.classList.toggle("marked", line !== "0" && other.dataset.line === line);
  for (const column of document.querySelectorAll(".rows")) {
    const first = column.querySelector(".marked");
    if (first && !column.contains(target)) {
      column.scrollTop += first.getBoundingClientRect().top - target.getBoundingClientRect().top;
    }
  }
});

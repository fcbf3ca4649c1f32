// A key does what the control that names it in aria-keyshortcuts does.
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") event.target.closest("form.note")?.reset();
    return;
  }
  const control = document.querySelector(`[aria-keyshortcuts~="${CSS.escape(event.key)}"]`);
  if (!control) return;
  event.preventDefault();
  control.focus();
  control.click();
});

// A click anywhere on a table's row opens it, unless text is being selected.
document.addEventListener("click", (event) => {
  if (event.target.closest("a") || getSelection().toString()) return;
  event.target.closest("tr")?.querySelector("a.whole-row")?.click();
});

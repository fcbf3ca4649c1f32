// The table of rows: its filters keep what is typed in the search box, and bring it into view.
let searchIsUnsent = false;

htmx.on("input", ({ target }) => (searchIsUnsent ||= target.id === "q"));

// A filter's address holds the search as of the last answer, and the box may be ahead of that.
htmx.on("htmx:configRequest", (event) => {
  const { detail } = event;
  const box = document.getElementById("q");
  if (!box || !detail.elt.closest(".columns")) return;
  if (detail.elt !== box.form) {
    const address = new URL(detail.path, location);
    detail.formData.delete("q");
    box.value ? address.searchParams.set("q", box.value) : address.searchParams.delete("q");
    detail.path = address.pathname + address.search;
  } else if (!searchIsUnsent) {
    event.preventDefault(); // A filter has taken the search along meanwhile.
  }
  searchIsUnsent = false;
});

htmx.on("htmx:beforeRequest", ({ detail: { elt } }) => {
  const list = elt.matches("[data-turns-page]") ? elt.closest("section") : document.getElementById(elt.dataset.shows);
  const top = list?.getBoundingClientRect().top;
  if (top < 0 || top > innerHeight) list.scrollIntoView();
});

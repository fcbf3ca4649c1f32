// A note that is being written survives newer runs, and one that could not be sent is sent later.
const WAITING = "Newer results are waiting. Save the note, or press Esc, to see them.";
const UNSENT = "evaldeco is not answering. The note will be saved when it does, if this page stays open.";

htmx.on("input", ({ target }) => {
  target.closest(".note")?.classList.toggle("edited", target.value !== target.defaultValue);
  target.closest(".note")?.classList.remove("unsent");
});
htmx.on("reset", ({ target }) => {
  target.classList.remove("edited", "unsent");
  if (toast.textContent === WAITING) say("");
});

htmx.on("htmx:beforeSwap", ({ detail }) => {
  if (detail.requestConfig.elt !== follower || !detail.shouldSwap) return;
  const edited = [...document.querySelectorAll(".edited")];
  if (edited.some((form) => !detail.serverResponse.includes(`id="${form.id}"`))) {
    detail.shouldSwap = false;
    say(WAITING, "warning");
  }
});

htmx.on("htmx:sendError", ({ target }) => {
  if (target.matches(".note")) target.classList.add("unsent");
  if (document.querySelector(".unsent")) say(UNSENT, "bad");
});

htmx.on(follower, "htmx:afterOnLoad", () => {
  for (const form of document.querySelectorAll(".unsent")) {
    form.classList.remove("unsent");
    form.requestSubmit();
  }
});

htmx.on("saved", ({ target }) => {
  if (!target.matches(".note")) return;
  target.note.defaultValue = target.note.value;
  target.reset();
  target.note.focus();
  say(target.note.value.trim() ? "Note saved" : "Note removed");
});

// Saves labels in the order in which they are given, and leaves a row only once they are saved.
const NOT_SAVED = "evaldeco is not answering, so the label is not saved. Give it again.";
const NEEDS_LABEL = "A comment is saved with its label. Give pass or fail, or clear the comment.";
const labelling = document.getElementById("labelling");
const comment = labelling.elements.comment;
let verdict = labelling.querySelector("[aria-pressed=true]")?.value;
let sentComment = comment.defaultValue;
let saving = Promise.resolve(true);
let isSaved = true;
let isLeaving = false;

async function send(body) {
  try {
    // With this header, an error comes as plain text.
    const headers = { "HX-Request": "true" };
    const response = await fetch(labelling.action, { method: "POST", body, headers });
    const text = await response.text();
    if (response.ok) showSaved(new DOMParser().parseFromString(text, "text/html"));
    say(response.ok ? "" : `The label is not saved. ${text}`, "bad");
    return response.ok;
  } catch {
    say(NOT_SAVED, "bad");
    return false;
  }
}

function showSaved(page) {
  for (const part of page.querySelectorAll("[data-after-save]")) {
    Idiomorph.morph(document.getElementById(part.id), part.outerHTML);
  }
}

function save() {
  const body = new URLSearchParams({ verdict, comment: comment.value });
  const turn = saving.then(() => send(body));
  turn.then((succeeded) => turn === saving && (isSaved = succeeded));
  [saving, sentComment, isSaved] = [turn, comment.value, false];
}

const hasUnsentComment = () => comment.value.trim() !== sentComment.trim();

labelling.addEventListener("submit", (event) => {
  event.preventDefault();
  if (isLeaving) return; // The key was meant for the next row, which nobody has seen yet.
  verdict = event.submitter.value;
  save();
});

comment.addEventListener("blur", () => verdict && hasUnsentComment() && save());
comment.addEventListener("keydown", (event) => {
  event.stopPropagation(); // A letter is text here, and no shortcut.
  if (event.isComposing || event.shiftKey || !["Enter", "Escape"].includes(event.key)) return;
  event.preventDefault();
  comment.blur();
});

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[aria-keyshortcuts]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (!verdict && comment.value.trim() && hasUnsentComment()) return say(NEEDS_LABEL, "warning");
  isLeaving = true;
  if (!(await saving)) save();
  isLeaving = await saving;
  if (isLeaving) location.assign(link.href);
});

addEventListener("beforeunload", (event) => {
  if (!isLeaving && (!isSaved || hasUnsentComment())) event.preventDefault();
});
addEventListener("pageshow", () => (isLeaving = false)); // Back may bring this page back as it was.

// What every page does: values under the pointer, asking before an undo, and the count of alerts.

const tip = document.querySelector("#tip");
let shownAt;

function showTip(event) {
  const text = event.target.closest?.("[data-tip]")?.dataset.tip;
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  shownAt = scrollY;
  tip.style.left = "0"; // measured where it has room, or it would wrap at the edge
  const { width, height } = tip.getBoundingClientRect();
  const above = event.clientY - height - 12;
  tip.style.left = `${Math.max(4, Math.min(event.clientX + 12, innerWidth - width - 20))}px`;
  tip.style.top = `${above > 0 ? above : event.clientY + 20}px`;
}

addEventListener("pointermove", showTip);
addEventListener("pointerdown", showTip);
// A scroll is reported a frame late, and must not hide a tip that was shown after it.
addEventListener("scroll", ({ target }) => (tip.hidden ||= target !== document || scrollY !== shownAt), true);

document.querySelector("[data-back]")?.addEventListener("click", () => history.back());

addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

const badge = document.querySelector("[data-count]");
if (badge) {
  fetch(badge.dataset.count)
    .then((answer) => answer.json())
    .then((count) => Object.assign(badge, { textContent: count, hidden: !(count > 0) }))
    .catch(() => {}); // the page is whole without it
}

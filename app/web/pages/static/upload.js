// The form is sent without leaving the page, because a page that is loaded again forgets the chosen file.

const form = document.querySelector("#upload");
const preview = document.querySelector("#preview");
const { file, kind } = form.elements;
let latest = 0;

function say(message) {
  const line = Object.assign(document.createElement("p"), { className: "banner problem", textContent: message });
  line.role = "alert";
  preview.replaceChildren(line);
}

async function send(step) {
  const turn = ++latest;
  const limit = Number(file.dataset.maxBytes);
  preview.ariaBusy = "false";
  if (file.files[0].size > limit) {
    return say(`The file is over ${limit / 2 ** 20} MB; split it, or use traycast import.`);
  }
  const body = new FormData(form);
  body.set("step", step);
  preview.ariaBusy = "true";
  preview.querySelector("button")?.setAttribute("disabled", "");
  try {
    const answer = await fetch(form.action, { method: "POST", body });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (turn !== latest) return;
    const [done, shown] = [".banner.done", "#preview"].map((selector) => page.querySelector(selector));
    if (done && answer.redirected) {
      file.value = "";
      preview.replaceChildren(done);
    } else if (shown) {
      preview.replaceChildren(...shown.children);
    } else {
      say(page.querySelector("[role=alert]")?.textContent ?? "You were signed out. Reload the page to sign in.");
    }
    preview.scrollIntoView({ block: "nearest", behavior: "smooth" });
  } catch {
    say("The file could not be sent. If it has changed since you chose it, choose it again.");
    file.value = "";
  }
  preview.ariaBusy = "false";
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  send(event.submitter?.value ?? "preview");
});

// What is imported must be what was previewed, so the button goes as soon as anything is changed.
form.addEventListener("input", () => preview.querySelector(".decision")?.remove());
form.addEventListener("change", () => {
  for (const part of form.querySelectorAll("[data-kind]")) part.hidden = part.dataset.kind !== kind.value;
  if (file.files.length) send("preview");
});

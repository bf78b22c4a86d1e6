// What the pages cannot do without a script. It is loaded in the head, so that a chosen theme is there from the start.
"use strict";

const REFRESH_MS = 2000;
const TYPING_MS = 250;

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

function switchTheme() {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || preferred) === "dark" ? "light" : "dark";
  root.dataset.theme = next === preferred ? "" : next;
  localStorage.setItem("theme", root.dataset.theme);
}

/** @returns {NodeListOf<HTMLInputElement>} The boxes that select jobs, and the one that selects all. */
function jobBoxes() {
  return document.querySelectorAll('input[form="selection"], #select-all');
}

/**
 * Whether replacing a part of the page would take something from the user.
 * @param {Element} part
 */
function isInUse(part) {
  const selection = getSelection();
  const hasSelectedText = selection?.isCollapsed === false && selection.containsNode(part, true);
  return hasSelectedText || part.querySelector(":popover-open, :active") !== null;
}

/**
 * Replaces a part of the page, keeping the focus and the selected jobs.
 * @param {Element} part
 * @param {Element} fresh
 */
function replace(part, fresh) {
  const selected = new Set([...jobBoxes()].filter((box) => box.checked).map((box) => box.value));
  const focused = part.contains(document.activeElement) ? document.activeElement?.outerHTML : undefined;
  part.replaceWith(fresh);
  jobBoxes().forEach((box) => (box.checked = selected.has(box.value)));
  const twin = [...fresh.querySelectorAll("a, button, input")].find((control) => control.outerHTML === focused);
  if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
}

let lastRequest = 0;

/**
 * Brings the parts marked `data-live` into step with the page at an address.
 * @param {string} address
 */
async function refresh(address) {
  const request = ++lastRequest;
  const response = await fetch(address, { headers: { "trawl-refresh": "1" } }).catch(() => undefined);
  const text = await response?.text().catch(() => undefined);
  if (response?.redirected) location.reload();
  document.querySelector("#offline")?.toggleAttribute("hidden", response?.ok === true);
  if (!response?.ok || text === undefined || request !== lastRequest) return;
  const page = new DOMParser().parseFromString(text, "text/html");
  let isBehind = false;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (!fresh || fresh.isEqualNode(part)) continue;
    if (isInUse(part)) isBehind = true;
    else replace(part, fresh);
  }
  if (!isBehind && !page.querySelector("[data-refresh]")) document.querySelector("main")?.removeAttribute("data-refresh");
}

async function keepFresh() {
  while (document.querySelector("[data-refresh]")) {
    await new Promise((resume) => setTimeout(resume, REFRESH_MS));
    if (!document.hidden) await refresh(location.href);
  }
}

let typing = 0;

/**
 * Shows what a form would do, once the typing pauses.
 * @param {HTMLFormElement} form
 */
function preview(form) {
  const fields = [...new FormData(form)].map(([name, value]) => [name, String(value)]);
  clearTimeout(typing);
  typing = setTimeout(() => refresh(`?${new URLSearchParams(fields)}`), TYPING_MS);
}

/**
 * Gives an editor a number for each line. Its marks are dropped once the lines have moved.
 * @param {HTMLTextAreaElement} text
 */
function numberLines(text) {
  const [numbers, length] = [text.previousElementSibling, text.value.split("\n").length];
  if (numbers && numbers.childElementCount !== length) {
    numbers.replaceChildren(...Array.from({ length }, () => document.createElement("li")));
  }
}

/**
 * Copies the chosen files into fields of their form. Unlike `File.text`, a reader heeds a byte-order mark.
 * @param {HTMLInputElement} picker
 */
function attach(picker) {
  const chosen = document.querySelector("#chosen");
  chosen?.replaceChildren();
  for (const file of picker.files ?? []) {
    const reader = new FileReader();
    reader.addEventListener("load", () => {
      for (const [name, value] of Object.entries({ name: file.name, text: reader.result })) {
        chosen?.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
      }
    });
    reader.readAsText(file);
  }
}

document.addEventListener("DOMContentLoaded", keepFresh);

document.addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.id === "theme") switchTheme();
});

document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLTextAreaElement && target.matches(".editor *")) numberLines(target);
  if (target instanceof HTMLSelectElement && target.form?.matches("[data-instant]")) target.form.requestSubmit();
  if (!(target instanceof HTMLInputElement)) return;
  if (target.id === "select-all") jobBoxes().forEach((box) => (box.checked = target.checked));
  if (target.id === "files") attach(target);
  if (target.form?.matches("[data-previewed]")) preview(target.form);
});

// A second click must not start a second job.
document.addEventListener("submit", (event) => {
  const [form, question] = [event.target, event.submitter?.dataset.confirm];
  if (!(form instanceof HTMLFormElement) || form.getAttribute("method") !== "post") return;
  if (root.ariaBusy || (question && !confirm(question))) event.preventDefault();
  else root.ariaBusy = "true";
});

addEventListener("pageshow", () => (root.ariaBusy = null));

document.addEventListener("keydown", (event) => {
  const search = document.querySelector('input[type="search"]');
  if (event.key === "Escape") root.ariaBusy = null;
  if (event.key === "/" && search instanceof HTMLElement && !document.activeElement?.matches("input, textarea")) {
    event.preventDefault();
    search.focus();
  }
});

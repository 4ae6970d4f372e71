// Translation of typed text and of files. Text from the server or the user is only ever set as textContent.

import { createElement, fetchJson, getElement, reportErrors, sendRequest } from "./api.js";
import { loadGlossary } from "./glossary.js";

const DEBOUNCE_MILLISECONDS = 600;
const POLL_MILLISECONDS = 400;
const [source, output, status, progress, download] = ["source", "output", "status", "progress", "download"].map(getElement);
let textController = new AbortController();
let fileController = new AbortController();
let debounceTimer;
let maxFileBytes;
let lastFile;

async function loadSettings() {
  const settings = await fetchJson("GET", "api/settings");
  getElement("source-name").textContent = settings.source.name;
  getElement("target-name").textContent = settings.target.name;
  source.lang = settings.source.code;
  output.lang = settings.target.code;
  maxFileBytes = settings.max_file_bytes;
  getElement("formats").textContent = `Formats: ${settings.file_suffixes.join(" ")}`;
  await loadGlossary();
  getElement("key-form").hidden = true;
  getElement("workspace").hidden = false;
  source.focus();
}

function renderWarnings(warnings) {
  const items = warnings.map(({ location, kind, message }) => {
    const item = createElement("li", ` ${message}${location ? ` (${location})` : ""}`);
    item.prepend(createElement("strong", `Warning, ${kind.replaceAll("_", " ")}:`));
    return item;
  });
  getElement("warnings").replaceChildren(...items);
}

const translateText = reportErrors(async () => {
  clearTimeout(debounceTimer);
  textController.abort();
  const { signal } = (textController = new AbortController());
  output.ariaBusy = "true";
  try {
    const { parts, warnings } = await fetchJson("POST", "api/translate", { text: source.value }, signal);
    output.replaceChildren(...parts.map(({ text, term }) => (term ? createElement("mark", text, { title: term }) : text)));
    renderWarnings(warnings);
  } catch (error) {
    if (!signal.aborted) {
      output.replaceChildren(); // it is the translation of an earlier text
      renderWarnings([]);
    }
    throw error;
  } finally {
    if (!signal.aborted) output.ariaBusy = "false";
  }
});

function getExtension(file) {
  return file.name.split(".").at(-1);
}

async function waitForJob(path, signal) {
  for (;;) {
    const job = await fetchJson("GET", path, undefined, signal);
    if (job.is_finished) return job;
    if (job.completed_fraction) progress.value = job.completed_fraction;
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  }
}

const translateFile = reportErrors(async (file) => {
  if (file.size > maxFileBytes) throw new Error(`the file exceeds the limit of ${maxFileBytes.toLocaleString("en")} bytes`);
  // The options of one format may be invalid for another.
  if (lastFile && getExtension(lastFile) !== getExtension(file)) getElement("file-form").reset();
  lastFile = file;
  fileController.abort();
  const { signal } = (fileController = new AbortController());
  const form = new FormData(getElement("file-form"));
  form.append("file", file);
  status.textContent = `Translating ${file.name}`;
  progress.removeAttribute("value");
  progress.hidden = getElement("cancel").hidden = false;
  download.hidden = true;
  renderWarnings([]);
  let path;
  try {
    ({ path } = await fetchJson("POST", "api/files", form, signal));
    const { file_name: fileName, warnings } = await waitForJob(path, signal);
    const blob = await (await sendRequest("GET", `${path}/result`, undefined, signal)).blob();
    URL.revokeObjectURL(download.href);
    Object.assign(download, { href: URL.createObjectURL(blob), download: fileName, hidden: false });
    download.textContent = `Download ${fileName}`;
    renderWarnings(warnings);
  } catch (error) {
    if (error.message.includes("`input_")) getElement("file-options").open = true; // the message names an option
    throw error;
  } finally {
    if (path) sendRequest("DELETE", path).catch(() => {}); // if this fails, the job expires
    if (signal === fileController.signal) {
      progress.hidden = getElement("cancel").hidden = true;
      status.textContent = download.hidden ? "" : "The file is translated.";
    }
  }
});

source.oninput = () => {
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(translateText, DEBOUNCE_MILLISECONDS);
};
source.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) translateText();
};
document.addEventListener("glossarychange", () => source.value && translateText());
window.addEventListener("pagehide", () => fileController.abort());
getElement("translate").onclick = translateText;
getElement("cancel").onclick = () => fileController.abort();
getElement("choose-file").onclick = () => getElement("file").click();
getElement("file-form").onsubmit = reportErrors(() => (lastFile ? translateFile(lastFile) : getElement("file").click()));
getElement("file").onchange = ({ target }) => {
  if (target.files.length) translateFile(target.files[0]);
  target.value = ""; // so that choosing the same file again is a change
};

document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = reportErrors(async (event) => {
  document.body.classList.remove("dragging");
  const { files } = event.dataTransfer;
  if (!files.length) return;
  event.preventDefault();
  if (files.length > 1) throw new Error("drop one file at a time");
  await translateFile(files[0]);
});

getElement("key-form").onsubmit = reportErrors(() => {
  sessionStorage.setItem("apiKey", getElement("key").value.trim());
  return loadSettings();
});
reportErrors(loadSettings)();

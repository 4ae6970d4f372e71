// The glossary editor. It sends single changes, so that it never overwrites those of another client.

import { fetchJson, getElement, reportErrors, sendRequest } from "./api.js";

const MAX_VISIBLE_TERM_COUNT = 200;
const sourceInput = getElement("new-source");
const targetInput = getElement("new-target");
let entries = new Map();

export async function loadGlossary() {
  entries = new Map((await fetchJson("GET", "api/glossary")).entries);
  renderTerms();
}

async function updateGlossary(removedTerms, addedEntries) {
  await sendRequest("PATCH", "api/glossary", { removed_terms: removedTerms, entries: addedEntries });
  for (const term of removedTerms) entries.delete(term);
  for (const [term, translation] of addedEntries) entries.set(term, translation);
  document.dispatchEvent(new Event("glossarychange"));
}

function readEntry(inputs) {
  const [term, translation] = inputs.map((input) => input.value.trim());
  return [term, translation || term];
}

function createRow([term, translation]) {
  const row = getElement("term-template").content.firstElementChild.cloneNode(true);
  const [termInput, translationInput, removeButton] = row.children;
  termInput.value = term;
  translationInput.value = translation;
  removeButton.ariaLabel = `Remove ${term}`;
  const saveRow = reportErrors(async () => {
    const entry = readEntry([termInput, translationInput]);
    if (entry[0] !== term && entries.has(entry[0])) throw new Error(`the glossary already has “${entry[0]}”`);
    await updateGlossary([term], [entry]);
    term = entry[0];
    removeButton.ariaLabel = `Remove ${term}`;
  });
  // Each edit waits for the previous one, which may rename the term.
  let lastEdit = Promise.resolve();
  row.onchange = () => (lastEdit = lastEdit.then(saveRow));
  removeButton.onclick = reportErrors(async () => {
    await lastEdit;
    await updateGlossary([term], []);
    renderTerms();
    sourceInput.focus({ preventScroll: true });
  });
  return row;
}

/** Show the newest terms that contain the text of the "New term" field. */
function renderTerms() {
  const query = sourceInput.value.trim().toLowerCase();
  const matches = [...entries].filter(([term]) => term.toLowerCase().includes(query));
  const rows = matches.slice(-MAX_VISIBLE_TERM_COUNT).reverse().map(createRow);
  getElement("terms").replaceChildren(...rows);
  getElement("term-count").textContent =
    rows.length < entries.size ? `Showing ${rows.length} of ${entries.size} terms. The Term field filters them.` : "";
}

sourceInput.oninput = renderTerms;
getElement("term-form").onsubmit = reportErrors(async (event) => {
  await updateGlossary([], [readEntry([sourceInput, targetInput])]);
  event.target.reset();
  sourceInput.focus();
  await loadGlossary();
});

// The search of the report, which hides the claims that lack the words or the verdict asked for.
// It also keeps links and the Back button working while claims are hidden.

const form = document.querySelector(".filters");
const claims = [...document.querySelectorAll(".claim")];

// Split a text into words, in lower case and without accents.
function wordsOf(text) {
  const plain = text.toLowerCase().normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  return plain.match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
}

// Replacements that give two ways of writing a word the same spelling.
const SPELLINGS = [
  [/([iy])z/g, "$1s"], // -ize and -ise
  [/our/g, "or"], // colour and color
  [/ll/g, "l"], // labelled and labeled
  [/tre(s?)$/, "ter$1"], // centre and center
  [/^i[mn](?=...)/, "un"], // imbalanced and unbalanced
];

function respelt(word) {
  return SPELLINGS.reduce((text, [pattern, replacement]) => text.replace(pattern, replacement), word);
}

// The words by which each claim can be found, in both spellings.
const wordsByClaim = new Map(
  claims.map((claim) => [claim, wordsOf(claim.dataset.text).flatMap((word) => [word, respelt(word)])]),
);

function hasWordStartingWith(words, start) {
  return words.some((word) => word.startsWith(start) || word.startsWith(respelt(start)));
}

// Hide the claims that don't fit the form, and the sections that are left empty.
function applyFilter() {
  const searchWords = wordsOf(form.elements.text.value);
  const verdict = form.elements.verdict.value;
  for (const [claim, words] of wordsByClaim) {
    const textFits = searchWords.every((start) => hasWordStartingWith(words, start));
    const verdictFits = verdict === "" || claim.dataset.status === verdict;
    claim.hidden = !(textFits && verdictFits);
  }
  for (const section of document.querySelectorAll(".section")) {
    section.hidden = !section.querySelector(".claim:not([hidden])");
  }
  sayHowManyAreShown();
}

function sayHowManyAreShown() {
  const shown = claims.filter((claim) => !claim.hidden).length;
  form.elements.shown.value = `${shown} of ${claims.length}`;
  document.getElementById("no-match").hidden = shown > 0 || claims.length === 0;
  const notice = document.getElementById("filtered"); // only in print, where the form is not
  const asked = [form.elements.verdict.value, form.elements.text.value.trim()].filter(Boolean).join(", ");
  notice.hidden = shown === claims.length;
  notice.textContent = `Filtered by "${asked}": ${claims.length - shown} of ${claims.length} claims are hidden from the list of all claims.`;
}

// Scroll to the element that an address's hash names, and clear the search if that hides it.
function reveal(hash) {
  const target = hash ? document.getElementById(hash.slice(1)) : null;
  if (target?.closest("[hidden]")) {
    form.reset();
    applyFilter();
  }
  target?.scrollIntoView();
}

// A reader who comes back from another page finds the search and the place as they were.
function saveSearch() {
  const { text, verdict } = form.elements;
  history.replaceState({ text: text.value, verdict: verdict.value, scroll: scrollY }, "");
}

function restoreSearchOrReveal() {
  const saved = history.state;
  if (!saved) {
    reveal(location.hash);
    return;
  }
  history.replaceState(null, "");
  form.elements.text.value = saved.text;
  form.elements.verdict.value = saved.verdict;
  applyFilter();
  scrollTo(0, saved.scroll);
}

form.addEventListener("input", () => {
  applyFilter();
  document.getElementById("results-start").scrollIntoView();
});
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link) return;
  const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
  if (link.pathname !== location.pathname && !opensElsewhere) {
    saveSearch();
  } else if (link.hash === location.hash) {
    reveal(location.hash); // following the link that is already in the address changes no hash
  }
});
// Entering the same address again gives only a popstate. Waiting for the next frame lets the
// browser restore its own idea of the scroll position first.
for (const arrival of ["hashchange", "popstate", "pageshow"]) {
  addEventListener(arrival, () => requestAnimationFrame(restoreSearchOrReveal));
}
form.hidden = false;
applyFilter();

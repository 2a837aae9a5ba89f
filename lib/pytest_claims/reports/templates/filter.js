const form = document.querySelector(".filters");
const wordsOf = (text) =>
  text.toLowerCase().normalize("NFKD").replace(/[\u0300-\u036f]/g, "").match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
// One spelling for normalise and normalize, colour and color, unbalanced and imbalanced.
const SPELLINGS = [[/([iy])z/g, "$1s"], [/our/g, "or"], [/ll/g, "l"], [/tre(s?)$/, "ter$1"], [/^i[mn](?=...)/, "un"]];
const respelt = (word) => SPELLINGS.reduce((text, [from, to]) => text.replace(from, to), word);
const claims = [...document.querySelectorAll(".claim")];
const wordsOfClaim = new Map(
  claims.map((claim) => [claim, wordsOf(claim.dataset.text).flatMap((word) => [word, respelt(word)])]),
);

function filter() {
  const wanted = wordsOf(form.elements.text.value);
  const verdict = form.elements.verdict.value;
  for (const [claim, words] of wordsOfClaim) {
    const textFits = wanted.every((start) => words.some((word) => word.startsWith(start) || word.startsWith(respelt(start))));
    claim.hidden = !textFits || (verdict !== "" && claim.dataset.status !== verdict);
  }
  for (const section of document.querySelectorAll(".section")) {
    section.hidden = !section.querySelector(".claim:not([hidden])");
  }
  const shown = claims.filter((claim) => !claim.hidden).length;
  form.elements.shown.value = `${shown} of ${claims.length}`;
  document.getElementById("no-match").hidden = shown > 0 || claims.length === 0;
  const notice = document.getElementById("filtered"); // only in print, where the form is not
  const asked = [verdict, form.elements.text.value.trim()].filter(Boolean).join(", ");
  notice.hidden = shown === claims.length;
  notice.textContent = `Filtered by "${asked}": ${claims.length - shown} of ${claims.length} claims are hidden from the list of all claims.`;
}

// A link must not lead to something that the filter hides.
function reveal(hash) {
  const target = hash ? document.getElementById(hash.slice(1)) : null;
  if (target?.closest("[hidden]")) {
    form.reset();
    filter();
  }
  target?.scrollIntoView();
}

form.addEventListener("input", () => {
  filter();
  document.getElementById("results-start").scrollIntoView();
});
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (link && link.pathname !== location.pathname && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    const { text, verdict } = form.elements;
    history.replaceState({ text: text.value, verdict: verdict.value, scroll: scrollY }, "");
  } else if (link?.hash === location.hash) {
    reveal(location.hash); // following the link that is already in the address changes no hash
  }
});
// A reader who comes back from another page finds the search and the place as they were.
function arrive() {
  const left = history.state;
  if (!left) return reveal(location.hash);
  history.replaceState(null, "");
  form.elements.text.value = left.text;
  form.elements.verdict.value = left.verdict;
  filter();
  scrollTo(0, left.scroll);
}

for (const arrival of ["hashchange", "popstate", "pageshow"]) {
  // Entering the same address again gives only a popstate.
  // After the browser has restored its own idea of the scroll position.
  addEventListener(arrival, () => requestAnimationFrame(arrive));
}
form.hidden = false;
filter();

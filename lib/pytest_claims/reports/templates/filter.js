const form = document.querySelector(".filters");
const wordsOf = (text) => text.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
const claims = [...document.querySelectorAll(".claim")];
const wordsOfClaim = new Map(claims.map((claim) => [claim, wordsOf(claim.dataset.text)]));

function filter() {
  const wanted = wordsOf(form.elements.text.value);
  const verdict = form.elements.verdict.value;
  for (const [claim, words] of wordsOfClaim) {
    const textFits = wanted.every((start) => words.some((word) => word.startsWith(start)));
    claim.hidden = !textFits || (verdict !== "" && claim.dataset.status !== verdict);
  }
  for (const section of document.querySelectorAll(".section")) {
    section.hidden = !section.querySelector(".claim:not([hidden])");
  }
  const shown = claims.filter((claim) => !claim.hidden).length;
  form.elements.shown.value = `${shown} of ${claims.length}`;
  document.getElementById("no-match").hidden = shown > 0 || claims.length === 0;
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

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", (event) => {
  // Following the link that is already in the address changes no hash.
  if (event.target.closest("a")?.hash === location.hash) reveal(location.hash);
});
for (const arrival of ["hashchange", "pageshow"]) {
  // After the browser has restored its own idea of the scroll position.
  addEventListener(arrival, () => requestAnimationFrame(() => reveal(location.hash)));
}
form.hidden = false;
filter();

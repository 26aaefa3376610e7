"use strict";
const REFRESH_INTERVAL_MS = 2000;
const REQUEST_TIMEOUT_MS = 10000;
const getElement = (id) => document.getElementById(id);
let renderedHtml = getElement("live")?.innerHTML;

// Submit the token in the URL fragment, which no server or proxy receives, and remove it from the URL.
function submitToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  const form = document.forms[0];
  if (form) {
    form.token.value = token;
    form.submit();
  }
}

// Replace the status section with `updated`, keeping expanded jobs expanded. It is null on the sign-in page.
function replaceStatus(updated) {
  if (!updated) return location.reload();
  const current = getElement("live");
  if (updated.dataset.reportVersion !== current.dataset.reportVersion) {
    const reportFrame = getElement("report");
    if (!reportFrame) return location.reload();
    reportFrame.contentWindow.location.reload();
  } else if (updated.innerHTML === renderedHtml) {
    return;
  }
  renderedHtml = updated.innerHTML;
  for (const { id } of current.querySelectorAll("details[open]")) {
    updated.querySelector(`#${id}`)?.setAttribute("open", "");
  }
  current.replaceWith(updated);
}

// Return the page's current HTML, or "" if the server is unavailable.
async function fetchPage() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
    return [200, 401].includes(response.status) ? await response.text() : "";
  } catch {
    return "";
  }
}

async function refreshStatus() {
  const html = await fetchPage();
  getElement("offline").hidden = Boolean(html);
  if (html) replaceStatus(new DOMParser().parseFromString(html, "text/html").getElementById("live"));
  setTimeout(refreshStatus, REFRESH_INTERVAL_MS);
}

submitToken();
addEventListener("hashchange", submitToken);
if (renderedHtml) setTimeout(refreshStatus, REFRESH_INTERVAL_MS);

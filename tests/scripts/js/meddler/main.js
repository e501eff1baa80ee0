// A downloader middleware that does what each URL's path tells it to.

import { Component, Drop } from "wasmcrawl";

const page = (title) => ({ respond: { body: `<title>${title}</title>` } });

export default class Meddler extends Component {
  name = "meddler";

  processRequest(request) {
    request.headers["x-saw"] = Object.keys(request.headers).length;
    request.url = request.url.split("/move?").at(-1);
    if (request.url.endsWith("/host")) request.headers.host = "elsewhere";
    if (request.url.endsWith("/cookie")) request.headers.cookie = "a=mine";
    if (request.url.endsWith("/proxy")) request.proxy = "http://localhost:1";
    if (request.url.endsWith("/jar")) request.cookieJar = "other";
    if (request.url.endsWith("/stray")) return { ...request, url: "/" };
    if (request.url.endsWith("/drop")) throw new Drop("as asked");
    if (request.url.endsWith("/made")) return page("made");
  }

  processResponse(request, response) {
    const url = response.header("X-Instead");
    if (url) return { reschedule: { ...request, url } };
  }

  processFailure(request, failure) {
    return page(failure.cause);
  }
}

import { parseHtml, parseNumber, parsePrice, parseXml } from "wasmcrawl";

export function extract(response) {
  const row = response.xpath("//td[. = $name]/..", { name: "it's" });
  let mistake;
  try {
    response.xpath("//a[");
  } catch (error) {
    mistake = error.message.includes("`//a[⚠`");
  }
  return {
    chained: row.css("td").xpath("./b/text()").getAll(),
    count: row.xpath("count(td)").get(),
    texts: row.css("td").texts(),
    attrs: [row.name(), Object.entries(row.attrs())],
    re: [row.re(/(\d+)\.(\d+)/), response.re("og:[a-z]+")],
    js: response.js("prices"),
    attribute: response.css("tr::attr(data-x)").js(),
    og: response.openGraph()["og:title"][0],
    links: response.links({ files: true, withinXpath: "//td", deny: /no/, domains: "localhost" }),
    xml: parseXml("<A><link>x</link></A>").xpath("/A/link/text()").get(),
    extensions: [response.css("td[class!='a]']").length, response.xpath("set:difference(//td, //td[1e0])").length],
    missed: response.css("table > tr").length,
    mistake,
    schema: response.schemaOrg("Thing")[0].name,
  };
}

export function content(response) {
  const [note, nothing] = [response.css(".note"), response.css("aside")];
  let mistake;
  try {
    note.rows();
  } catch (error) {
    mistake = error.message.includes("select the table");
  }
  return {
    article: response.article(),
    markdown: [response.css("h1, .note").markdown(), nothing.markdown(), parseHtml("<li><a href=a>a</a>").markdown()],
    rows: response.css("table").rows(),
    mistake,
    numbers: [note.number(), nothing.number(), parseNumber("-1 234,5"), parseNumber("1.125", ".")],
    prices: [note.price(), parsePrice("free"), parsePrice("1,125", ",")],
  };
}

/** What JavaScript's users expect, and the other languages have no twin for. */
export function* idioms(response) {
  const url = new URL("../x y?b=1&a=2&b=3#top", "http://BÜCHER.example:80/d/");
  url.searchParams.set("b", "é &");
  url.pathname += "/z";
  console.log("at", { n: 1 }, url);
  yield { url, names: [...url.searchParams.keys()], valid: URL.canParse("nowhere") };
  yield response.form("form", { fields: { b: null }, click: "" });
}

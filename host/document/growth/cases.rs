//! Lists the templates whose cost is measured: some that are known to be hard, and generated ones.

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cost {
    /// The cost is linear, and charged.
    Linear,
    /// The cost may be a product, as of a query and a page, or of a long tag and its copies. It is charged.
    Charged,
    /// The work runs outside any call, so its cost must be linear.
    Unbudgeted,
}

pub struct GrowthCase {
    pub target: &'static str,
    pub template: String,
    pub cost: Cost,
}

impl GrowthCase {
    fn new(target: &'static str, template: String) -> Self {
        let cost = match target {
            "robots" | "response" | "url" => Cost::Unbudgeted,
            "css" | "xpath" | "lxml-css" | "lxml-xpath" | "pattern" => Cost::Charged,
            _ if template.matches('«').count() > 1 => Cost::Charged,
            _ => Cost::Linear,
        };
        Self { target, template, cost }
    }
}

pub fn known() -> impl Iterator<Item = GrowthCase> {
    let known = [
        ("xml", "<rss>«<a»"),
        ("marshal", r#"[«{"k№":["é",1.5]},»0]"#),
        ("price", "«1 ,-»"),
        ("price", "«1.»"),
        ("table", "<table><tr><th>a«<tr><td>b»"),
        ("article", "«<div hidden><h2>a</h2><p>b <a href=c>d</a><span>E</span></div>»"),
        ("article", "«<dl><dt>a<dd><ul><li>b</ul></dl>»"),
        ("xml", "<rss>«<?a>»"),
        ("html", "<b a='«&amp;»'><b a=1><b a=2>«<b></b>»"),
        ("html", "<p><b style='«&amp;»'>«<p>x»"),
        ("sitemap", "<urlset><«aaaa»>«<url><loc>a</loc></url>»"),
        ("form", "<form><fieldset disabled>«<input>»"),
        ("form", "<form><select multiple><optgroup «aaaaaaaa »>«<option selected>»"),
        ("schema", "<p itemscope itemref='«a№ »'>«<i id='&amp;'></i>»"),
        ("schema", "<p itemscope><i itemprop='«a№ »'>"),
        ("schema", "<div «aaaaaaaa »>«<i itemscope itemprop=a></i>»"),
        ("links", "<p><a «name »>«<p>x»"),
        ("literal", "x\n«x={a:f(»"),
        ("literal", "]\n«]»"),
        ("css", "div:empty p\n<div>«<!>»«<p>»"),
        ("css", "p:lang(en)\n<div lang='«&amp;»'>«<p>»"),
        ("css", "[a*='«aaa»b' i]\n<p a=«aaa»«aaa»«aaa»«aaa»«aaa»>"),
        ("xpath", "//p[../@*[1]]\n<div «a№ »>«<p>»"),
        ("xpath", "//p[string(..)]\n<div>&#«0»65;«<p>»"),
        ("xpath", "//p[translate('a', '«№»', '')]\n«<p>»"),
        ("xpath", "//p[has-class('a') or lang('a')]\n<div «aaaa »>«<p>»"),
        ("lxml-html", "«<b></i>»"),
        ("lxml-html", "<head>«<x><body>»"),
        ("lxml-html", "«a</b>»"),
        ("lxml-html", "<p a='«&{<!--»'>"),
        ("lxml-css", "p ~ [*|a]\n<p><p «a№ »>"),
        ("lxml-css", ":enabled\n<fieldset disabled>«<i></i>»<legend>«<input>»"),
        ("lxml-xpath", "//p\n<rss «xmlns:a№='b' »>«<p/>»"),
        ("lxml-xpath", "re:replace(/, 'a', 'g', /)\n«a»"),
        ("lxml-edit", "*\n<r>«<a/>x»"),
        ("lxml-edit", ". | *\n<r xmlns:a='«b»' «a:c№='d' »>«<a:e/>»"),
    ];
    known.into_iter().map(|(target, template)| GrowthCase::new(target, template.into()))
}

// The pieces that templates are made of, separated by `¦`.
const TEXT: &str = "a¦ ¦\n¦\r¦é¦\0¦&¦&amp;¦&#¦0¦;¦<¦>¦/¦=¦\"¦'¦№¦-¦:";
const HTML: &str = "<a¦<a>¦</a>¦<b>¦</b>¦<b a=№>¦<nobr>¦<p>¦</p>¦<div>¦</div>¦<li>¦<table>¦</table>¦<tr>¦<td>¦<caption>¦<select>¦\
    <option>¦<template>¦</template>¦<svg>¦<desc>¦<math>¦<object>¦<button>¦<form>¦</form>¦<body a№>¦<html a№>¦</body>¦<frameset>¦\
    <script>¦</script>¦<script/>¦<title>¦<pre>¦<!--¦-->¦<![CDATA[¦]]>¦<!doctype¦<x№>¦</x>¦ a№¦ style=¦</";
const XML: &str = "<a¦<a>¦</a>¦</b>¦<a№>¦<a b=\"¦ b='¦ b№=¦/>¦<!--¦-->¦<![CDATA[¦]]>¦<?¦?>¦<!DOCTYPE a [¦]>¦<!ENTITY e '¦\
    <!ENTITY e№ '&e;'>¦'>¦&e;¦</¦<_¦<é";
const SITEMAP: &str = "<urlset>¦<url>¦</url>¦<loc>¦</loc>¦<sitemap>¦<s:url>¦<item>¦<link>¦<entry>¦<link href=a rel=b/>¦<!---->¦\
    Sitemap:¦http://a/¦Warning:¦<rss¦<?xml ";
const SCHEMA: &str = "<p itemscope>¦<div itemscope¦<i itemprop=a>¦<i itemprop='¦ itemprop=a¦ itemtype='¦ itemref='¦ itemref=a¦ id=a¦\
    <div id=a>¦</div>¦<a itemprop=a href=¦<svg>¦<script type=ld+json>¦</script>¦{¦}¦[¦]¦,¦\"@type\":¦\"@graph\":¦&quot;¦<meta name=a:b content=";
const LINKS: &str =
    "<a href=¦<a href=a>¦</a>¦<p>¦<area href=?é>¦<base href=¦../¦//¦%¦.¦?¦#¦http:¦xn--¦<meta charset=gbk>";
const FORM: &str = "<form>¦</form>¦<form id=a method=post¦ enctype=multipart/form-data¦<input name=a>¦<input type=radio name=№ checked>¦\
    <input form=a¦ value=¦ name=¦<select name=a multiple>¦<option selected>¦<optgroup disabled>¦<fieldset disabled>¦<legend>¦<textarea name=a>¦\
    <button>¦<table><td>¦<div>¦<datalist>";
const LITERAL: &str =
    "x¦x=¦x:¦[¦]¦{¦}¦(¦)¦,¦+¦!¦`¦${¦\\¦\\u¦\\u{¦//¦/*¦*/¦<!--¦1¦1e¦.¦_¦JSON.parse(¦'a'+¦void ¦{a:¦...";
const CSV: &str = ",¦, ¦\t¦|¦\"\"¦a,b\n¦a№,¦a_2,¦1.5¦# ¦sep=¦\n\n";
const ROBOTS: &str =
    "User-agent: *\n¦User-agent:¦wasmcrawl¦Disallow: /¦Allow: /*¦Crawl-delay:¦*¦$¦%¦%2F¦#¦\u{A0}¦/index.html";
const RESPONSE: &str = "text/html¦,¦charset¦;charset=¦<meta¦ charset=¦<meta http-equiv=refresh content='¦-equiv¦1;url=a'>¦<base href=¦\
    <svg>¦<script>¦<!--¦<?xml ¦encoding¦{";
const URL: &str = "http://¦file:¦//¦\\¦../¦./¦%2e¦%¦%41¦?¦#¦@¦.¦[¦xn--¦東¦😀¦a=b&¦token=¦;jsessionid=¦\t";
const CSS: &str = "p¦div ¦*¦ > ¦ ~ ¦ + ¦,¦.a¦#a¦[a]¦[a*=a i]¦[a!=b]¦:has(p)¦:has(~ p)¦:not(p)¦:empty¦:nth-child(2n)¦:nth-last-of-type(2)¦\
    :only-child¦:contains(a)¦:lang(a)¦:disabled¦::text¦ ::attr(a)¦ > tr";
const XPATH_STEPS: &str = "/*¦//*¦/..¦//p¦/@*¦/@a¦/following::*¦/preceding::*¦/preceding-sibling::*[1]¦/ancestor::*¦/namespace::*¦//text()¦\
    /a:b¦[1]¦[last()]¦[.='a']¦[..=.]¦[. < ..]¦[name(..)]¦[../@a]¦[lang('a')]¦[id('a')]¦[has-class('a')]¦[normalize-space(..)]¦\
    [namespace-uri()]¦[/processing-instruction('a')]¦[contains(/, 'b')]¦[re:test(.., 'b')]¦[sum(../*)]¦ | //*";
const QUERIED: &str = "<p>¦<div>¦</div>¦<p a=a class=a id=a>¦<div a='¦<div lang=¦ class='¦ a№¦<input>¦<fieldset>¦<!>¦<rss>¦<a:b/>¦ xmlns:a№=b¦<?a?>¦<a";
const PATTERN: &str = "a¦.¦.*¦(a)¦[^a]¦\\b¦|¦a?¦a+¦$¦(?s)¦\\s*";

/// Each target with its own pieces, and the start of its inputs.
const TARGETS: [(&str, &str, &str); 18] = [
    ("html", HTML, ""),
    ("xhtml", HTML, ""),
    ("xml", XML, "<r>"),
    ("sitemap", SITEMAP, ""),
    ("schema", SCHEMA, ""),
    ("links", LINKS, ""),
    ("form", FORM, "<form>"),
    ("literal", LITERAL, "x\nx="),
    ("csv", CSV, ""),
    ("robots", ROBOTS, "/a\nUser-agent: *\n"),
    ("response", RESPONSE, ""),
    ("url", URL, ""),
    ("css", QUERIED, ""),
    ("xpath", QUERIED, ""),
    ("pattern", TEXT, ""),
    ("lxml-html", HTML, ""),
    ("lxml-css", QUERIED, ""),
    ("lxml-xpath", QUERIED, ""),
];

/// Returns from `least` to three pieces, of which a share of `own_share` are from `own` and the rest plain text.
fn pieces(own: &str, own_share: f32, least: usize, random: &mut Rng) -> String {
    let count = random.usize(least..=3);
    let piece = |_| {
        let list: Vec<_> = if random.f32() < own_share { own } else { TEXT }.split('¦').collect();
        list[random.usize(..list.len())]
    };
    (0..count).map(piece).collect()
}

/// Returns this many templates for each target, with one run or two.
pub fn generated(each: usize, seed: u64) -> impl Iterator<Item = GrowthCase> {
    let mut random = Rng::with_seed(seed);
    (0..each).flat_map(|_| TARGETS).map(move |(target, own, start)| {
        let mut template = match target {
            "css" | "lxml-css" => {
                pieces(CSS, 1.0, 1, &mut random).trim_start_matches([' ', '>', '~', '+', ',']).to_owned() + "\n"
            }
            "xpath" | "lxml-xpath" => format!("//*{}\n", pieces(XPATH_STEPS, 1.0, 1, &mut random)),
            "pattern" => pieces(PATTERN, 1.0, 1, &mut random) + "\n",
            _ => start.to_owned(),
        };
        for _ in 0..random.usize(1..=2) {
            let [ahead, run] = [0, 1].map(|least| pieces(own, 0.7, least, &mut random));
            template += &format!("{ahead}«{run}»");
        }
        GrowthCase::new(target, template + &pieces(own, 0.7, 0, &mut random))
    })
}

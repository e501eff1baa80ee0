//! Extracts the URLs in a sitemap, a sitemap index, a plain list, a feed or a robots.txt.

use serde::Serialize;

use crate::document::tree::NodeId;
use crate::document::xml::{self, local_name};
use crate::document::{Budget, Error, MarkupLanguage, Page, Tree};

#[derive(Debug, PartialEq, Serialize)]
pub struct SitemapEntry {
    /// The URL as written, so it may be relative or not a URL at all.
    pub url: String,
    pub lastmod: Option<String>,
    /// The URL names a further sitemap, not a page.
    pub is_sitemap: bool,
    #[serde(skip)]
    pub is_in_robots_txt: bool,
}

/// Returns a page's entries. The content decides what the page is. Its name and its type are too often wrong.
pub fn entries(page: &Page, budget: &Budget) -> Result<Vec<SitemapEntry>, Error> {
    let text = page.charged_text(budget)?;
    let mut entries = Vec::new();
    let mut add = |entry: SitemapEntry| {
        budget.work(1)?;
        budget.keep(size_of::<SitemapEntry>() + entry.url.len()).map(|()| entries.push(entry))
    };
    // A script's warning may come ahead of the XML.
    if let Some(start) = ["<urlset", "<sitemapindex"]
        .iter()
        .find_map(|root| text.find(root))
        .filter(|_| !text.trim_start().starts_with('<') || !xml::is_xml(&text, page.media))
    {
        in_xml(&xml::parse(&text[start..], budget)?).try_for_each(add)?;
    } else if text.trim_start().starts_with('<') {
        if let (MarkupLanguage::Xml, start) = page.language_by_content(&text) {
            in_xml(&xml::parse(&text[start..], budget)?).try_for_each(add)?;
        }
    } else {
        text.split(['\r', '\n']).filter_map(in_line).try_for_each(&mut add)?;
    }
    Ok(entries)
}

fn in_line(line: &str) -> Option<SitemapEntry> {
    let (key, value) = line.trim().split_once([':', ' ', '\t'])?;
    let (url, is_sitemap) = match key.to_ascii_lowercase().as_str() {
        "sitemap" | "sitemaps" | "site-map" => (value.trim_start().trim_start_matches(':').split('#').next()?, true),
        "http" | "https" if value.starts_with('/') => (line, false),
        _ => return None,
    };
    Some(SitemapEntry { url: url.trim().into(), lastmod: None, is_sitemap, is_in_robots_txt: is_sitemap })
        .filter(|entry| !entry.url.is_empty())
}

fn in_xml(tree: &Tree) -> impl Iterator<Item = SitemapEntry> {
    tree.subtree(0).filter_map(move |id| {
        let name = tree.name(id);
        let prefix = &name[..name.len() - local_name(name).len()];
        // An entry's own fields have its prefix. Those with another, such as `image:loc`, are not its URL.
        let fields = |field: &'static str| {
            tree.children(id).filter(move |&child| {
                tree.name(child).strip_prefix(prefix).is_some_and(|local| local.eq_ignore_ascii_case(field))
            })
        };
        let own_text = |id: NodeId| {
            tree.children(id)
                .find(|&child| tree.node(child).is_text() && !tree.text(child).trim().is_empty())
                .map(|child| tree.text(child).trim().to_owned())
        };
        let text = |field| fields(field).find_map(own_text);
        let (url, lastmod) = match local_name(name) {
            "url" | "sitemap" => (text("loc")?, text("lastmod")),
            "item" => (text("link")?, text("pubDate")),
            "entry" => {
                let link =
                    fields("link").find(|&link| tree.attribute(link, "rel").is_none_or(|rel| rel == "alternate"))?;
                (tree.attribute(link, "href")?.into(), text("updated"))
            }
            _ => return None,
        };
        let above = tree.name(tree.node(id).parent).strip_suffix("sitemapindex");
        let in_index = above.is_some_and(|prefix| prefix.is_empty() || prefix.ends_with(':'));
        Some(SitemapEntry {
            url,
            lastmod,
            is_sitemap: in_index || local_name(name) == "sitemap",
            is_in_robots_txt: false,
        })
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn urls(body: &str) -> Vec<String> {
        let entries = entries(&Page::of(body), &Budget::ample()).unwrap();
        entries
            .into_iter()
            .map(|entry| format!("{}{}", if entry.is_sitemap { "map " } else { "" }, entry.url))
            .collect()
    }

    #[test]
    fn each_kind_of_list_is_told_by_its_content() {
        assert_eq!(urls("User-agent: *\r\nSITEMAP : /a.xml # main\rSitemap:\n# Sitemap: /old.xml"), ["map /a.xml"]);
        assert_eq!(urls("Sitemap http://a/1.xml\nSite-map:/2.xml\nHTTP error"), ["map http://a/1.xml", "map /2.xml"]);
        assert_eq!(urls("\u{FEFF}http://a/1 \r\n\r\nnote\nHTTPS://a/2?x=1&y"), ["http://a/1", "HTTPS://a/2?x=1&y"]);
        assert_eq!(
            urls(
                "<br><b>Warning</b>: old<?xml version='1.0'?><sitemapindex><sitemap><loc>/1</loc></sitemap></sitemapindex>"
            ),
            ["map /1"]
        );
        assert_eq!(
            urls(
                "<rss><channel><link>/no</link><image><url>/no</url></image><item><link>/1</link></item></channel></rss>"
            ),
            ["/1"]
        );
        assert_eq!(urls("<feed><entry><link rel='edit' href='/no'/><link href='/1'/></entry></feed>"), ["/1"]);
        assert!(urls("<!doctype html><title>Not found</title>").is_empty() && urls("").is_empty());
    }

    #[test]
    fn only_an_entrys_own_loc_counts_even_where_a_tag_is_left_open() {
        let body = "<s:urlset><s:url><i:image><i:loc>/no</i:loc></i:image><i:loc>/no</i:loc><s:loc>\n<![CDATA[/1?a&b]]> </s:loc><s:url><s:loc>/2</s:url></s:urlset>";
        assert_eq!(urls(body), ["/1?a&b", "/2"]);
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn a_url_reads_the_same_escaped_or_not(url in "/(a|é|&copy=1|&reg|&x=|\\?){0,6}") {
            let sitemap = |loc: &str| format!("<urlset><url><loc>{loc}</loc></url></urlset>");
            prop_assert_eq!([urls(&sitemap(&url)), urls(&sitemap(&url.replace('&', "&amp;")))], [[url.clone()], [url]]);
        }
    }
}

//! A job's feeds between its runs: cut off, added to by other crawls, or left unread.

use wasmcrawl::Crawl;

use crate::support::*;

const FILES: [&str; 8] = ["a.jsonl", "a.json", "a.csv", "a.xml", "a.jsonl.gz", "a.json.gz", "a.csv.zst", "a.xml.zst"];

/// Pages `/0` to `/3` for the probe, whose titles are their numbers.
fn numbered_chain() -> Site {
    serve(&[0, 1, 2, 3].map(|number| json!({"title": number.to_string(), "text": "a,\"b\"\n<item>c"})))
}

/// Runs the job until it has written the items before a page, and kills it there.
fn kill_at(page: usize, site: &Site, folder: &Folder, words: &str) {
    let path = format!("/{page}");
    site.stream(&path, hang);
    let mut child = folder.spawn(&format!("crawl {words} -o last.jsonl"));
    site.wait_for(&path);
    wait_until(|| folder.read("last.jsonl").matches('\n').count() == page);
    child.kill().and_then(|()| child.wait()).unwrap();
    let next = if page < 3 { json!([{"url": format!("/{}", page + 1)}]) } else { json!([]) };
    site.json(&path, json!({"item": {"title": page.to_string()}, "requests": next}));
}

fn another_crawl(folder: &Folder, title: &str, feeds: &str) {
    let site = serve(&[json!({"own": ["x\n<item>", null], "title": title})]);
    folder.crawl(&format!("probe {}{feeds}", site.url("/0"))).ok();
}

#[test]
fn a_killed_job_keeps_what_other_crawls_append_in_every_format() {
    let (site, folder) = (numbered_chain(), Folder::with(&["probe"]));
    let append = flags("-o", &FILES.map(String::from));
    another_crawl(&folder, "first", &append);
    let words = format!("probe {}{append} -s JOBDIR=job", site.url("/0"));
    for (page, title) in [(1, "second"), (3, "third")] {
        kill_at(page, &site, &folder, &words);
        another_crawl(&folder, title, &append);
    }
    folder.crawl(&words).ok();
    for file in FILES {
        assert_eq!(folder.titles(file), ["first", "0", "second", "1", "2", "third", "3"], "{file}");
        assert_eq!(folder.rows(file)[2]["own"], folder.rows(file)[0]["own"], "{file}");
    }
    assert_eq!(folder.outputs().len(), FILES.len() + 1, "{:?}", folder.outputs());
}

#[test]
fn a_file_that_is_cut_off_anywhere_is_made_whole() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..4 {
        let (site, folder) = (numbered_chain(), Folder::with(&["probe"]));
        let words = format!("probe {}{} -s JOBDIR=job", site.url("/0"), flags("-o", &FILES.map(String::from)));
        kill_at(3, &site, &folder, &words);
        for file in FILES {
            let bytes = std::fs::read(folder.path(file)).unwrap();
            folder.write(file, &bytes[..random.usize(..bytes.len())]);
        }
        folder.crawl(&words).ok();
        FILES.iter().for_each(|file| assert_eq!(folder.titles(file), ["0", "1", "2", "3"], "{file}"));
    }
}

#[test]
fn what_is_no_item_of_the_feed_is_kept_beside_it() {
    let (site, folder) = (numbered_chain(), Folder::with(&["probe"]));
    let words = format!("probe {} -o a.jsonl -o a.parquet -s JOBDIR=job", site.url("/0"));
    kill_at(2, &site, &folder, &words);
    let annotated = folder.read("a.jsonl") + "a note\n";
    folder.write("a.jsonl", &annotated);
    another_crawl(&folder, "other", " -o a.parquet");
    let theirs = std::fs::read(folder.path("a.parquet")).unwrap();
    folder.crawl(&words).ok();
    ["a.jsonl", "a.parquet"].iter().for_each(|file| assert_eq!(folder.titles(file), ["0", "1", "2", "3"]));
    let kept = folder.outputs().into_iter().filter(|name| name.contains(".before-"));
    assert_eq!(Vec::from_iter(kept.map(|name| std::fs::read(folder.path(&name)).unwrap())), [annotated.into(), theirs]);
}

#[test]
fn a_file_that_another_crawl_has_packed_tighter_still_counts_as_having_the_items() {
    let (site, folder) = (numbered_chain(), Folder::with(&["probe"]));
    folder.write("a.csv", format!("title\n{}", "\"old\"\n".repeat(100)));
    let words = format!("probe {} -o a.csv -s JOBDIR=job -s FEED_EXPORT_FIELDS=title", site.url("/0"));
    folder.crawl(&format!("{words} -s CLOSESPIDER_PAGECOUNT=2")).ok();
    let length = folder.read("a.csv").len();
    another_crawl(&folder, "other", " -o a.csv");
    assert!(folder.read("a.csv").len() < length);
    folder.crawl(&words).ok();
    assert_eq!(folder.titles("a.csv")[100..], ["0", "1", "other", "2", "3"]);
}

#[tokio::test]
async fn a_job_whose_stream_is_dropped_early_gives_its_items_again() {
    let (site, folder) = (numbered_chain(), Folder::empty());
    let crawl = || {
        let crawl = Crawl::plugin(built("probe")).start_url(site.url("/0").parse().unwrap());
        crawl.set("AUTOTHROTTLE_ENABLED", false).set("JOBDIR", folder.path("job").to_str().unwrap())
    };
    crawl().stream().await.unwrap().next().await.unwrap();
    wait_until(|| folder.run("job job").code == Some(0));
    let (mut running, mut count) = (crawl().stream().await.unwrap(), 0);
    while running.next().await.is_some() {
        count += 1;
    }
    running.finish().await.unwrap();
    assert_eq!((count, site.paths().len()), (4, 4));
    assert!(crawl().stream().await.unwrap().next().await.is_none());
}

#[test]
fn a_collector_whose_pipe_is_closed_keeps_the_items() {
    let (site, folder, queue) = (numbered_chain(), Folder::with(&["probe"]), Redis::start(""));
    let words = format!("crawl probe {} -o - -s REDIS_URL={}", site.url("/0"), queue.url());
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    folder.command(&words).stdout(writer).output().unwrap();
    folder.run(&words).ok().titled(&["0", "1", "2", "3"]);
}

//! However often a night is killed, its changes come once.

use std::collections::BTreeMap;
use std::time::Instant;

use super::*;

const PAGES: u32 = 60;

type Titles = BTreeMap<String, String>;

/// Changes the site, and returns the items that it then has.
fn change_site(site: &Site, random: &mut fastrand::Rng) -> Titles {
    let paths: Vec<_> = (0..PAGES).filter(|_| random.f32() < 0.8).map(|number| format!("/p{number}")).collect();
    site.page("/", &paths.iter().map(String::as_str).collect::<Vec<_>>());
    let mut titles = Titles::from([(site.url("/"), "/".into())]);
    for path in paths {
        let title = format!("v{}", random.u8(0..4) / 3);
        conditional::versioned(site, &path, &title, &[]);
        titles.insert(site.url(&path), title);
    }
    titles
}

/// Applies changes in order. One that is lost or repeated does not fit what came before it.
#[track_caller]
fn apply(titles: &mut Titles, changes: Vec<Row>) {
    for change in changes {
        let (url, title) = (change["url"].clone(), change["title"].clone());
        match change["_change"].as_str() {
            "new" => assert_eq!(titles.insert(url, title), None, "{change:?}"),
            "changed" => assert!(titles.insert(url, title.clone()).is_some_and(|old| old != title), "{change:?}"),
            _ => assert_eq!(titles.remove(&url), Some(title), "{change:?}"),
        }
    }
}

/// Runs five nights. Half of the kills come at any time, and half as the feeds are being written. `after_run` is told
/// whether the run ended well.
fn killed_nights(words: &str, mut after_run: impl FnMut(&Folder, bool)) -> (Folder, Titles) {
    let kills: u32 = std::env::var("KILLS").map_or(10, |kills| kills.parse().unwrap());
    let (Nights { site, folder }, mut random) = (Nights::new(), fastrand::Rng::with_seed(kills.into()));
    let (mut titles, mut usual) = (Titles::new(), None);
    for night in 0..5 {
        titles = change_site(&site, &mut random);
        let words = format!("crawl tree {} {CHANGES} {}", site.url("/"), words.replace("NIGHT", &night.to_string()));
        for kill in 0..kills.div_ceil(5) {
            let (began, mut child, hits) = (Instant::now(), folder.spawn(&words), site.count());
            if kill % 2 == 0 {
                wait_until(|| site.count() > hits + titles.len() || child.try_wait().unwrap().is_some());
                std::thread::sleep(usual.get_or_insert(began.elapsed()).mul_f64(0.4 * random.f64()));
            } else {
                std::thread::sleep(usual.unwrap().mul_f64(random.f64()));
            }
            _ = child.kill();
            after_run(&folder, child.wait().unwrap().success());
        }
        folder.run(&words).ok();
        after_run(&folder, true);
    }
    (folder, titles)
}

#[test]
fn appended_changes_add_up_to_the_last_night() {
    for job in ["", "-s JOBDIR=job-NIGHT"] {
        let (folder, last) = killed_nights(&format!("-o log.jsonl -o log.csv.gz -o state.sqlite {job}"), |_, _| ());
        for feed in ["log.jsonl", "log.csv.gz"] {
            let mut titles = Titles::new();
            apply(&mut titles, folder.rows(feed));
            assert_eq!(titles, last, "{feed}");
        }
        let rows = folder.rows("state.sqlite").into_iter().filter(|row| row["_change"] != "gone");
        assert_eq!(rows.map(|row| (row["url"].clone(), row["title"].clone())).collect::<Titles>(), last);
    }
}

/// Applies the changes in `changes.jsonl`, if that is there, and takes it away.
fn take(titles: &mut Titles, folder: &Folder) {
    if folder.path("changes.jsonl").exists() {
        apply(titles, folder.rows("changes.jsonl"));
        std::fs::remove_file(folder.path("changes.jsonl")).unwrap();
    }
}

#[test]
fn a_replaced_file_may_be_taken_away_whenever_it_is_there() {
    let mut titles = Titles::new();
    let (_, last) = killed_nights("-O changes.jsonl", |folder, _| take(&mut titles, folder));
    assert_eq!(titles, last);
}

#[test]
fn with_a_job_a_replaced_file_is_right_whenever_the_crawl_ends_well() {
    let mut titles = Titles::new();
    let after_run = |folder: &Folder, is_good| {
        if is_good {
            take(&mut titles, folder);
        }
    };
    let (_, last) = killed_nights("-O changes.jsonl -s JOBDIR=job-NIGHT", after_run);
    assert_eq!(titles, last);
}

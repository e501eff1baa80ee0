//! `ITEM_KEY`: an item with a known key updates its row.

use crate::support::*;

fn night(folder: &Folder, words: &str, items: &[Value]) -> Run {
    folder.crawl(&format!("probe {} {words}", serve(items).url("/0")))
}

#[track_caller]
fn holds(folder: &Folder, feed: &str, items: &[Value]) {
    let (mut rows, mut expected) = (folder.rows(feed), Vec::from_iter(items.iter().map(as_row)));
    rows.sort();
    expected.sort();
    assert_eq!(rows, expected, "{feed}");
}

#[test]
fn a_known_key_updates_its_row_and_empties_the_fields_that_went() {
    let (folder, server) = (Folder::with(&["probe"]), Postgres::start());
    let long: String = (0..200).map(|number: u8| blake3::hash(&[number]).to_string()).collect();
    let first = [
        json!({"shop": "a", "sku": 1, "price": 1, "sale": true}),
        json!({"shop": "b", "sku": 1, "price": 2}),
        json!({"shop": long, "sku": 2, "price": 3}),
    ];
    let second = [
        json!({"shop": "a", "sku": "1", "price": 7}),
        json!({"shop": long, "sku": 2, "price": "ask"}),
        json!({"shop": "c", "sku": "x", "price": 8}),
        json!({"shop": "c", "sku": "x", "price": 9}),
        json!({"shop": "c", "sku": "x", "note": "late"}),
    ];
    for (feed, flag) in ["a.sqlite", &server.url("items")].into_iter().flat_map(|feed| [(feed, "-o"), (feed, "-O")]) {
        for items in [&first[..], &second] {
            night(&folder, &format!("{flag} {feed} -s ITEM_KEY=shop,sku"), items).ok();
        }
        let kept = [&second[0], &second[1], &second[4]].into_iter().chain((flag == "-o").then_some(&first[1]));
        holds(&folder, feed, &Vec::from_iter(kept.cloned()));
    }
    assert_eq!(server.sql("SELECT count(*) FROM pg_indexes WHERE tablename = 'items'"), ["1"]);
}

#[test]
fn an_update_keeps_to_the_operators_columns_and_constraints() {
    let (folder, server) = (Folder::with(&["probe"]), Postgres::start());
    let table = "CREATE TABLE items (id int PRIMARY KEY, code varchar(2), note text DEFAULT 'new');
        INSERT INTO items VALUES (1, 'aa', 'mine'), (2, 'bb', 'mine')";
    server.sql(table);
    folder.sqlite("a.sqlite").execute_batch(&table.replace("note text", "note")).unwrap();
    let items = [json!({"id": "1", "code": "long"}), json!({"id": 2, "code": null}), json!({"id": 3, "code": "cc"})];
    night(&folder, &format!("-o a.sqlite -o {} -s ITEM_KEY=id", server.url("items")), &items).ok();
    let rest = [json!({"id": 2, "note": "mine"}), json!({"id": 3, "code": "cc", "note": "new"})];
    holds(&folder, "a.sqlite", &[&[json!({"id": 1, "code": "long", "note": "mine"})], &rest[..]].concat());
    let overflowed = json!({"id": 1, "code": "aa", "note": "mine", "_overflow": {"code": "long"}});
    holds(&folder, &server.url("items"), &[&[overflowed], &rest[..]].concat());
    assert_eq!(server.sql("SELECT count(*) FROM pg_indexes WHERE tablename = 'items'"), ["1"]);
}

#[test]
fn duplicates_from_before_there_was_a_key_are_all_updated() {
    let (folder, server) = (Folder::with(&["probe"]), Postgres::start());
    for feed in ["a.sqlite", &server.url("items")] {
        night(&folder, &format!("-o {feed}"), &[json!({"id": 1, "v": 1}), json!({"id": 1, "v": 2})]).ok();
        night(&folder, &format!("-o {feed} -s ITEM_KEY=id"), &[json!({"id": 1, "v": 3})]).ok();
        holds(&folder, feed, &[json!({"id": 1, "v": 3}), json!({"id": 1, "v": 3})]);
    }
}

#[test]
fn an_item_with_no_key_is_a_counted_failure() {
    let items = [json!({"id": 0}), json!({"id": null}), json!({"id": " "}), json!({"id": []}), json!({"other": 1})];
    let run = night(&Folder::with(&["probe"]), "-s ITEM_KEY=id", &items).exits(3).counts("item_error_count", 4);
    assert_eq!(run.logs("`id` is missing or empty").items(), items[..1]);
}

#[test]
fn a_table_whose_fields_leave_out_the_key_is_refused() {
    let words = "-o a.sqlite -s ITEM_KEY=id -s FEED_EXPORT_FIELDS=title";
    night(&Folder::with(&["probe"]), words, &[json!({"id": 1})]).exits(1).counts("downloader/request_count", 0);
}

#[test]
fn a_resumed_job_and_a_collector_update_rows_too() {
    let (site, folder, redis) = (Site::new(), Folder::with(&["tree"]), Redis::start(""));
    site.page("/", &["/a", "/b"]).pages(&["/a", "/b"]);
    let words = format!("tree {} -o a.sqlite -s ITEM_KEY=url", site.url("/"));
    for job in ["JOBDIR=job -s CLOSESPIDER_PAGECOUNT=2", "JOBDIR=job", &format!("REDIS_URL={}", redis.url())] {
        folder.crawl(&format!("{words} -s {job}")).ok();
    }
    assert_eq!(folder.rows("a.sqlite").len(), 3);
}

//! What is particular to feeds that are tables: columns, types, rights and other users.

use std::io::{BufRead, BufReader};
use std::sync::{Arc, Mutex};

use crate::support::*;

/// A row's cells, with those in the overflow column among them.
fn unfolded(mut row: Row) -> Row {
    let overflow = row.remove("_overflow").map(|json| as_row(&serde_json::from_str(&json).unwrap()));
    row.into_iter().chain(overflow.unwrap_or_default()).collect()
}

#[test]
fn a_lost_database_ends_the_crawl() {
    let (site, folder, server) = (Site::new(), Folder::with(&["tree"]), Arc::new(Postgres::start()));
    let (url, held) = (server.url("items"), Arc::downgrade(&server));
    site.answer("/", move |_| {
        held.upgrade().unwrap().stop();
        page("/", &[])
    });
    let words = format!("tree {} -o {url}", site.url("/"));
    folder.crawl(&words).exits(1).logs("cannot write to postgres://127.0.0.1").counts("item_scraped_count", 0);
    folder.crawl(&words).exits(1).counts("downloader/request_count", 0);
}

#[test]
fn names_that_a_database_would_refuse_or_confuse_get_columns_of_their_own() {
    let item = json!({"oid": 1, "ctid": 2, "a": 3, "A": 4, "": 5, "x".repeat(70): 6, "x".repeat(71): 7});
    let (site, folder, server) = (serve(&[item]), Folder::with(&["probe"]), Postgres::start());
    for feed in ["a.sqlite", &server.url("items")] {
        (0..2).for_each(|_| _ = folder.crawl(&format!("probe {} -o {feed}", site.url("/0"))).ok());
        let rows = folder.rows(feed);
        assert_eq!((rows[0].len(), &rows[0]), (7, &rows[1]));
    }
}

#[test]
fn fields_past_a_tables_limits_go_in_one_column() {
    let wide = |stem: &str, count| Value::from_iter((0..count).map(|n| (format!("{stem}{n}"), format!("{n:020}"))));
    let items = [wide("a", 400), wide("b", 2001), json!({"a0": "after", "late": 1})];
    let (site, folder, server) = (serve(&items), Folder::with(&["probe"]), Postgres::start());
    let feeds = ["a.sqlite".into(), server.url("items")];
    folder.crawl(&format!("probe {}{}", site.url("/0"), flags("-o", &feeds))).ok();
    for feed in &feeds {
        assert!(folder.rows(feed).into_iter().map(unfolded).eq(items.iter().map(as_row)), "{feed}");
    }
}

#[test]
fn a_field_named_like_a_column_of_ours_is_not_lost() {
    let hashed = format!("_overflow_{:.8}", blake3::hash(b"_overflow").to_hex().as_str());
    let items = [json!({"_empty": "1"}), json!({"_overflow": "2", hashed: "3"})];
    let (site, folder, server) = (serve(&items), Folder::with(&["probe"]), Postgres::start());
    for feed in ["a.sqlite", &server.url("items")] {
        folder.crawl(&format!("probe {} -o {feed}", site.url("/0"))).ok();
        let rows = folder.rows(feed);
        assert_eq!((&rows[0]["_empty"][..], rows[1].len()), ("1", 2), "{rows:?}");
    }
}

#[test]
fn a_column_keeps_the_type_that_the_operator_or_a_view_has_fixed() {
    let (folder, server) = (Folder::with(&["probe"]), Postgres::start());
    let crawl =
        |feed: &str, items: &[Value]| _ = folder.crawl(&format!("probe {} -o {feed}", serve(items).url("/0"))).ok();
    server.sql("CREATE TABLE items (price numeric, code varchar(2), day date)");
    crawl(&server.url("items"), &[json!({"price": 9, "stock": 1, "viewed": true})]);
    server.sql("ALTER TABLE items ALTER stock TYPE numeric; CREATE VIEW seen AS SELECT viewed FROM items");
    let misfit = json!({"price": "N/A", "code": "long", "day": "soon", "stock": "none", "viewed": "no"});
    crawl(
        &server.url("items"),
        &[json!({"price": "12.50", "code": "ab", "day": "2020-01-02"}), misfit.clone(), json!({"price": 1})],
    );
    assert_eq!(
        server.sql("SELECT price, code, day, stock FROM items"),
        ["9|||1", "12.50|ab|2020-01-02|", "|||", "1|||"]
    );
    assert_eq!(unfolded(folder.rows(&server.url("items")).remove(2)), as_row(&misfit));

    folder.sqlite("a.sqlite").execute_batch("CREATE TABLE items (price REAL) STRICT").unwrap();
    let items = [json!({"price": "N/A", "title": "a"}), json!({"price": 2.5})];
    crawl("a.sqlite", &items);
    assert!(folder.rows("a.sqlite").into_iter().map(unfolded).eq(items.iter().map(as_row)));
}

#[test]
fn a_role_needs_no_rights_outside_its_tables_schema() {
    let (site, folder, server) = (Site::new(), Folder::with(&["tree"]), Postgres::start());
    site.page("/", &["/a"]).pages(&["/a"]);
    server.sql(
        "CREATE ROLE app LOGIN; REVOKE CREATE ON SCHEMA public FROM public; CREATE SCHEMA scraped AUTHORIZATION app;
        CREATE TABLE public.wasmcrawl_jobs (job text PRIMARY KEY, items bigint)",
    );
    let feed = server.url("scraped.items").replace("test:", "app:");
    for (flag, count) in [("-o", "2"), ("-o", "4"), ("-O", "2")] {
        let words = format!("tree {} {flag} {feed} -s JOBDIR=job", site.url("/"));
        folder.crawl(&format!("{words} --restart -s CLOSESPIDER_PAGECOUNT=1")).ok();
        folder.crawl(&words).ok();
        assert_eq!(server.sql("SELECT count(*) FROM scraped.items"), [count]);
    }
}

#[test]
fn a_job_goes_on_with_a_count_in_the_roles_default_schema() {
    let (site, folder, server) = (Site::new(), Folder::with(&["tree"]), Postgres::start());
    site.page("/", &["/a"]).pages(&["/a"]);
    server.sql("CREATE SCHEMA scraped");
    let words = format!("tree {} -o {} -s JOBDIR=job", site.url("/"), server.url("scraped.items"));
    folder.crawl(&format!("{words} -s CLOSESPIDER_PAGECOUNT=1")).ok();
    server.sql("ALTER TABLE scraped.wasmcrawl_jobs SET SCHEMA public");
    folder.crawl(&words).ok();
    assert_eq!(folder.titles(&server.url("scraped.items")), ["/", "/a"]);
}

#[test]
fn a_session_that_the_server_ends_while_it_is_idle_is_opened_again() {
    let (site, folder, server) = (Site::new(), Folder::with(&["tree"]), Arc::new(Postgres::start()));
    let held = Arc::downgrade(&server);
    site.answer("/", move |_| {
        let end = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'wasmcrawl'";
        assert_eq!(held.upgrade().unwrap().sql(end), ["t"]);
        page("/", &[])
    });
    folder.crawl(&format!("tree {} -o {}", site.url("/"), server.url("items"))).ok();
    assert_eq!(folder.titles(&server.url("items")), ["/"]);
}

#[test]
fn the_second_signal_leaves_a_locked_table_behind_and_claims_no_items_there() {
    let (site, folder, server) = (Site::new(), Folder::with(&["tree"]), Postgres::start());
    server.sql("CREATE TABLE items (url text, title text)");
    let holder = Mutex::new(server.client());
    site.stream("/stuck", hang).answer("/", move |_| {
        holder.lock().unwrap().batch_execute("BEGIN; LOCK items").unwrap();
        page("/", &["/stuck"])
    });
    let child = folder.spawn(&format!("crawl tree {} -o {} -o a.parquet", site.url("/"), server.url("items")));
    site.wait_for("/stuck");
    signal(&child, "INT");
    signal(&child, "TERM");
    Run::of(child.wait_with_output().unwrap()).logs("1 item in a.parquet");
    assert_eq!(folder.titles("a.parquet"), ["/"]);
}

#[test]
fn a_crawl_waits_for_a_reader_of_its_sqlite_file() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.pages(&["/"]);
    let reader = folder.sqlite("a.sqlite");
    reader.execute_batch("CREATE TABLE items (title); BEGIN").unwrap();
    reader.query_row("SELECT count(*) FROM items", [], |_| Ok(())).unwrap();
    let mut child = folder.spawn(&format!("crawl tree {} -o a.sqlite", site.url("/")));
    assert!(BufReader::new(child.stderr.as_mut().unwrap()).lines().any(|line| line.unwrap().contains("WARNING")));
    drop(reader);
    Run::of(child.wait_with_output().unwrap()).ok();
    assert_eq!(folder.titles("a.sqlite"), ["/"]);
}

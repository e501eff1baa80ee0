//! Feeds and stores in S3, against a real server, and read back with another client.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

const SUFFIXES: [&str; 9] = ["jsonl", "json", "csv", "xml", "parquet", "sqlite", "jsonl.gz", "csv.zst", "md"];

fn feeds(flag: &str, place: &str) -> String {
    flags(flag, &SUFFIXES.map(|suffix| format!("{place}a.{suffix}")))
}

/// Asserts that each object has what the file of its name has.
#[track_caller]
fn equals_files(server: &S3Server, folder: &Folder) {
    let objects = server.contents();
    assert_eq!(objects.outputs(), folder.outputs());
    for name in folder.outputs() {
        let read = |folder: &Folder| std::fs::read(folder.path(&name)).unwrap();
        assert!(read(&objects) == read(folder) || objects.rows(&name) == folder.rows(&name), "{name}");
    }
}

/// Returns text that does not compress well.
fn noise(bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(bytes as u64);
    std::iter::repeat_with(|| random.alphanumeric()).take(bytes).collect()
}

/// Returns the port of a relay to the server, which calls `on_the_way` once, when this many bytes have gone there.
fn relay(server: &Arc<S3Server>, bytes: usize, on_the_way: impl Fn(&S3Server) + Send + Sync + 'static) -> u16 {
    let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::downgrade(server));
    let (port, shared) = (listener.local_addr().unwrap().port(), Arc::new((AtomicUsize::new(0), on_the_way)));
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let Some(Ok(mut far)) = server.upgrade().map(|server| TcpStream::connect(("127.0.0.1", server.port())))
            else {
                continue;
            };
            let (mut from, mut to, shared, server) =
                (far.try_clone().unwrap(), client.try_clone().unwrap(), shared.clone(), server.clone());
            std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
            std::thread::spawn(move || {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(count @ 1..) = client.read(&mut buffer) {
                    let before = shared.0.fetch_add(count, Ordering::SeqCst);
                    if (before..before + count).contains(&bytes) {
                        shared.1(&server.upgrade().unwrap());
                    }
                    _ = far.write_all(&buffer[..count]);
                }
                far.shutdown(Shutdown::Both)
            });
        }
    });
    port
}

#[test]
fn every_format_is_replaced_and_appended_to_as_its_file_is() {
    let (server, folder) = (S3Server::start(), Folder::with(&["probe"]));
    let night =
        |items: &[Value], words: String| server.run(&folder, &format!("crawl probe {}{words}", serve(items).url("/0")));
    let both = |flag| feeds(flag, "") + &feeds(flag, "s3://bucket/");
    let first = [json!({"markdown": "é\n\"1\"", "n": 1}), json!({"markdown": "2", "late": [true]})];
    night(&first[..1], both("-O")).ok();
    night(&first, both("-O")).ok();
    equals_files(&server, &folder);
    night(
        &[json!({"markdown": "3", "new": 1.5})],
        both("-o").replace("-o s3://bucket/a.parquet", "").replace("-o a.parquet", ""),
    )
    .ok();
    assert_eq!(folder.rows("a.csv").len(), 3);

    let remote = feeds("-O", "s3://bucket/");
    let aside = night(&first, format!("{remote} -s EXPECT_MIN_ITEMS=3 -s JOBDIR=job")).exits(4);
    assert!(!aside.log.contains("in s3://"), "{}", aside.log);
    folder.write("job/none.json", r#"{"required": ["price"]}"#);
    night(&first, format!("{remote} -s ITEM_SCHEMA=job/none.json")).exits(4);
    night(&first, " -o s3://bucket/a.parquet".into()).exits(1).logs("cannot be appended to");
    equals_files(&server, &folder);
}

#[test]
fn uploads_outlast_a_restart_of_the_server() {
    let (server, folder) = (Arc::new(S3Server::start()), Folder::with(&["probe"]));
    let site = serve(&Vec::from_iter((0..4).map(|number| json!({"markdown": noise(3_000_000 + number)}))));
    let has_restarted = Arc::new(AtomicUsize::new(0));
    let count = has_restarted.clone();
    let port = relay(&server, 10 << 20, move |server| {
        assert_eq!(server.rclone("lsf s3:bucket").unwrap(), "");
        server.kill();
        server.launch();
        count.fetch_add(1, Ordering::SeqCst);
    });
    let words = format!("crawl probe {}{}{}", site.url("/0"), feeds("-O", ""), feeds("-O", "s3://bucket/"));
    Run::of(S3Server::command_through(port, &folder, &words).output().unwrap()).ok();
    assert_eq!(has_restarted.load(Ordering::SeqCst), 1);
    equals_files(&server, &folder);
}

#[test]
fn a_store_that_cannot_be_used_is_found_before_the_first_request_and_an_outage_loses_no_item() {
    let (server, folder, site) = (Arc::new(S3Server::start()), Folder::with(&["tree"]), Site::new());
    let words = format!("crawl tree {} -s DOWNLOAD_MAX_WAIT=0.5", site.url("/"));
    for (more, cause) in [
        ("-O s3://bucket/a.csv -s AWS_SECRET_ACCESS_KEY=hunter3", "SignatureDoesNotMatch"),
        ("-s FILES_STORE=s3://bucket -s AWS_ACCESS_KEY_ID=other", "InvalidAccessKeyId"),
        ("-O s3://bucket:csv", "a port"),
        ("-O s3://bucket/pages/:markdown", "one object"),
        ("-s HISTORY_DIR=s3://bucket/a", "not a URL"),
    ] {
        let run = server.run(&folder, &format!("{words} {more}")).logs(cause);
        assert!(run.code != Some(0) && !run.log.contains("hunter"), "{}", run.log);
    }
    assert_eq!(site.count(), 0);

    let held = Arc::downgrade(&server);
    site.answer("/", move |_| {
        held.upgrade().unwrap().kill();
        page("/", &[])
    });
    let mut command = S3Server::command_through(server.port(), &folder, &format!("{words} -O s3://bucket/a.csv"));
    let run = Run::of(command.env("TMPDIR", folder.path("")).output().unwrap()).exits(1).logs("the items are in");
    let kept = format!("{}/a.csv", folder.outputs()[0]);
    assert!(run.log.contains(&kept) && folder.titles(&kept) == ["/"]);
}

#[test]
fn a_job_that_is_killed_as_it_uploads_gives_every_item_once() {
    const PAGES: usize = 20;
    let (server, folder, site) = (S3Server::start(), Folder::with(&["tree"]), Site::new());
    site.numbered(PAGES);
    let names = ["a.csv", "a.parquet", "a.jsonl.gz", "a.sqlite"];
    let words = format!(
        "crawl tree {} -s JOBDIR=job{}",
        site.url("/n?0"),
        flags("-o", &names.map(|name| format!("s3://bucket/{name}")))
    );
    server.run(&folder, &format!("{words} -s CLOSESPIDER_PAGECOUNT=5")).ok();
    // The object is stored, and the crawl is killed before it hears so.
    let (proxy, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.port());
    let mut command = S3Server::command_through(proxy.local_addr().unwrap().port(), &folder, &words);
    std::thread::spawn(move || {
        for mut client in proxy.incoming().flatten() {
            let mut far = TcpStream::connect(("127.0.0.1", port)).unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), far.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            std::thread::spawn(move || {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(count @ 1..) = far.read(&mut buffer) {
                    let head = String::from_utf8_lossy(&buffer[..count]).to_lowercase();
                    let is_of_put = head.contains("etag:") && !head.contains("last-modified:");
                    _ = is_of_put || client.write_all(&buffer[..count]).is_ok();
                }
            });
        }
    });
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| server.contents().rows("a.csv").len() == PAGES);
    assert!(child.try_wait().unwrap().is_none());
    _ = (child.kill(), child.wait());
    (0..2).for_each(|_| _ = server.run(&folder, &words).ok());
    let objects = server.contents();
    names.iter().for_each(|name| assert_eq!(lost_and_repeated(&objects.rows(name), "title", PAGES), (0, 0), "{name}"));
}

#[test]
fn changes_go_to_objects_and_a_night_with_none_empties_one() {
    let (server, folder, site) = (S3Server::start(), Folder::with(&["tree"]), Site::new());
    let words = format!("crawl tree {} --changes -s ITEM_KEY=url -s HISTORY_DIR=history", site.url("/"));
    site.page("/", &["/a"]).pages(&["/a"]);
    for expected in [[2, 2], [0, 2]] {
        server.run(&folder, &format!("{words} -O s3://bucket/%(name)s/last.csv -o s3://bucket/log.jsonl")).ok();
        let objects = server.contents();
        assert_eq!(["tree/last.csv", "log.jsonl"].map(|name| objects.rows(name).len()), expected);
    }
}

#[test]
fn workers_share_a_store_of_files() {
    let (server, redis, folder, site) = (S3Server::start(), Redis::start(""), Folder::with(&["probe"]), Site::new());
    let contents = [noise(9 << 20), noise(5), String::new()];
    site.json("/", json!({"requests": Vec::from_iter((0..3).map(|number| json!({"url": format!("/{number}")})))}));
    for (number, content) in contents.iter().enumerate() {
        site.json(&format!("/{number}"), json!({"item": {"number": number, "file_urls": [format!("/{number}.bin")]}}));
        site.raw(&format!("/{number}.bin"), reply(200, &[], content));
    }
    let words = format!("crawl probe {} -s FILES_STORE=s3://bucket/files/", site.url("/"));
    let shared = format!("{words} -s REDIS_URL={}", redis.url());
    let worker = S3Server::command_through(server.port(), &folder, &shared).stderr(Stdio::piped()).spawn().unwrap();
    let with_files = |run: Run| Vec::from_iter(run.ok().items().into_iter().filter(|item| item["files"].is_array()));
    let items = with_files(server.run(&folder, &format!("{shared} -o -")));
    Run::of(worker.wait_with_output().unwrap()).ok();
    assert_eq!(items.len(), 3, "{items:?}");
    let objects = server.contents();
    for item in items {
        let saved = objects.read(&format!("files/{}", item["files"][0]["path"].as_str().unwrap()));
        assert!(saved == contents[item["number"].as_u64().unwrap() as usize]);
    }
    assert!(with_files(server.run(&folder, &words)).iter().all(|item| item["files"][0]["status"] == "uptodate"));
    assert_eq!((site.hits_on("/0.bin").len(), objects.path("files").read_dir().unwrap().count()), (1, 3));
}

#[test]
fn a_python_scrapy_project_uses_the_bucket_and_the_keys_in_its_settings() {
    let (server, folder, site) = (S3Server::start(), Folder::empty(), Site::new());
    site.pages(&["/"]).raw("/a.txt", reply(200, &[], "abc"));
    folder.write("scrapy.cfg", "[settings]\ndefault = settings\n");
    let settings = format!(
        "SPIDER_MODULES = ['spiders']\nITEM_PIPELINES = {{'scrapy.pipelines.files.FilesPipeline': 1}}
FILES_STORE = 's3://bucket/files/'\nFEEDS = {{'s3://bucket/%(name)s.json': {{'format': 'json', 'indent': 2}}}}
AWS_ACCESS_KEY_ID = '{S3_KEY}'\nAWS_SECRET_ACCESS_KEY = '{S3_SECRET}'\nAWS_ENDPOINT_URL = 'http://127.0.0.1:{}'",
        server.port()
    );
    folder.write("settings.py", settings);
    let spider = "import scrapy\nclass Shop(scrapy.Spider):\n    name = 'shop'\n    def parse(self, response):
        yield {'file_urls': [response.urljoin('/a.txt')]}";
    folder.write("spiders.py", spider);
    for status in ["downloaded", "uptodate"] {
        // The variables name the same server, so that a fault here could reach no other.
        let mut command = S3Server::command_through(server.port(), &folder, &format!("crawl shop {}", site.url("/")));
        Run::of(command.env("AWS_SECRET_ACCESS_KEY", "wrong").output().unwrap()).ok();
        let objects = server.contents();
        let [item]: [Value; 1] = serde_json::from_str(&objects.read("shop.json")).unwrap();
        let file = &item["files"][0];
        assert_eq!([&file["status"], &file["checksum"]], [status, "900150983cd24fb0d6963f7d28e17f72"]);
        assert_eq!(objects.read(&format!("files/{}", file["path"].as_str().unwrap())), "abc");
    }
}

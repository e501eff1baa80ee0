//! What the operator's own project sees of the machine: its files, its variables and its time zone.

use super::*;

#[test]
fn paths_mean_what_they_mean_in_scrapy_and_nothing_outside_the_project_is_readable() {
    let folder = project("import pathlib\nFEEDS = {pathlib.Path(__file__).parent / 'a.jsonl': {}, 'b.jsonl': {}}");
    let outside = Folder::empty();
    outside.write("diary", "private");
    folder.write("shop/list.txt", "listed");
    folder.write("shop/.key", "private");
    std::os::unix::fs::symlink(outside.path("diary"), folder.path("shop/link")).unwrap();
    let item = "{'read': open(self.urls).read(), 'seen': [os.path.exists(path) for path in ('../scrapy.cfg', '.key', 'link', self.far)]}";
    folder.write("shop/spiders/a.py", yielding("a", item));
    let mut crawl = folder.command("crawl a -a urls=list.txt -a");
    Run::of(
        crawl
            .arg(format!("far={}", outside.path("diary").display()))
            .current_dir(folder.path("shop"))
            .output()
            .unwrap(),
    )
    .ok();
    for feed in ["shop/a.jsonl", "shop/b.jsonl"] {
        let item: Value = serde_json::from_str(&folder.read(feed)).unwrap();
        assert_eq!(item, json!({"read": "listed", "seen": [true, false, false, false]}));
    }
    assert_eq!(folder.read(".wasmcrawl/.gitignore"), "*\n");
    folder.run("crawl a -a urls=shop/.key").logs("a spider sees only its project's folder");
}

#[test]
fn only_the_variables_that_the_source_names_are_seen_and_no_cache_keeps_them() {
    let folder = project("# dotenv");
    folder.write(".env", "SHOP_URL=${SHOP_HOST}/a\nOTHER=private\n".replace("SHOP_URL", "SHOP_HOST=h\nSHOP_URL"));
    let item = "{'environment': dict(os.environ), 'file': open('.env').read(), 'named': ['SHOP_KEY', 'SHOP_URL']}";
    folder.write("shop/spiders/a.py", yielding("a", item));
    folder.write("shop/spiders/b.py", "import os\nraise ValueError(os.environ['SHOP_KEY'])");
    let secret = format!("secret{}", fastrand::u64(..));
    let before = format!("export SHOP_KEY={secret} UNRELATED=private");
    let item = &folder.run_after(&before, "crawl a").ok().items()[0];
    assert_eq!(item["environment"], json!({"SHOP_KEY": secret, "SCRAPY_SETTINGS_MODULE": "shop.settings"}));
    assert_eq!(item["file"], "SHOP_HOST=h\nSHOP_URL=${SHOP_HOST}/a\n");

    folder.run_after(&before, "list").ok().logs(&secret);
    folder.run_after(&before, "build").ok();
    let written =
        [folder.path(""), kept("cache").join("wasmcrawl/manifests-1")].into_iter().flat_map(walkdir::WalkDir::new);
    for file in written.flatten().filter(|entry| entry.file_type().is_file()) {
        let content = std::fs::read(file.path()).unwrap_or_default();
        assert!(memchr::memmem::find(&content, secret.as_bytes()).is_none(), "{}", file.path().display());
    }
}

#[test]
fn local_time_is_the_machines() {
    let folder = project("");
    let body = "async def start(self):
    import time
    from datetime import UTC, date, datetime
    summer = datetime.fromtimestamp(1720000000)
    yield {'times': [str(summer), str(summer.astimezone()), summer.timestamp(), str(date.fromtimestamp(3600)),
        time.strftime('%H %Z', time.localtime(0)), time.mktime((1970, 1, 1, 0, 0, 0, 0, 0, -1)), time.timezone],
        'is_now': abs(datetime.now().timestamp() - time.time()) < 60 and datetime.now().hour != datetime.now(UTC).hour}";
    folder.write("shop/spiders/a.py", spider("a", body));
    let times = json!([
        "2024-07-03 05:46:40",
        "2024-07-03 05:46:40-04:00",
        1_720_000_000.0,
        "1969-12-31",
        "19 EST",
        18000.0,
        18000
    ]);
    let run = folder.run_after("export TZ=EST5EDT,M3.2.0,M11.1.0", "crawl a").ok();
    assert_eq!(run.items(), [json!({"times": times, "is_now": true})]);
}

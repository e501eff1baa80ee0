//! `FilesPipeline` and `ImagesPipeline`. The expected results are Scrapy's, but for paths that lead out of the store.

use std::io::Cursor;

use image::{ImageFormat, Rgb, RgbImage};

use super::{depot, words};
use crate::support::*;

const FILES: &str = "scrapy.pipelines.files.FilesPipeline";
const MD5_OF_ABC: &str = "900150983cd24fb0d6963f7d28e17f72";

/// Returns a site with the file `/a.txt`, and an item for each list of paths. Its title is its number.
fn site_with(field: &str, items: &[&[&str]]) -> Site {
    let site = Site::new();
    let urls = |paths: &[&str]| paths.iter().map(|path| site.url(path)).collect::<Vec<_>>();
    let items =
        items.iter().enumerate().map(|(number, paths)| json!({"title": number.to_string(), field: urls(paths)}));
    site.json("/items", items.collect()).raw("/a.txt", reply(200, &[], "abc"));
    site
}

fn titled(run: &Run, title: &str) -> Value {
    run.items().into_iter().find(|item| item["title"] == title).unwrap_or_else(|| panic!("{}", run.log))
}

fn of_each(results: &Value, key: &str) -> Vec<String> {
    results.as_array().unwrap().iter().map(|result| result[key].as_str().unwrap().to_owned()).collect()
}

fn saved(folder: &Folder, store: &str) -> Vec<String> {
    let files = walkdir::WalkDir::new(folder.path(store)).sort_by_file_name().into_iter().flatten();
    let within = |path: &std::path::Path| path.strip_prefix(folder.path(store)).unwrap().display().to_string();
    files.filter(|entry| entry.file_type().is_file()).map(|entry| within(entry.path())).collect()
}

#[test]
fn a_file_that_items_share_is_fetched_once_and_is_then_up_to_date() {
    let (folder, site) =
        (depot(), site_with("file_urls", &[&["/a.txt", "/gone", "/empty"], &["/a.txt", "/a.txt"], &[]]));
    site.raw("/empty", status(200));
    let crawl = |more: &str| folder.crawl(&format!("{} {more}", words("lists", &site, &[FILES]))).ok();

    let run = crawl("").titled(&["0", "1", "2"]).counts("file_status_count/downloaded", 1);
    let hash = openssl::sha::sha1(site.url("/a.txt").as_bytes()).map(|byte| format!("{byte:02x}")).concat();
    let path = format!("full/{hash}.txt");
    let result = json!({"url": site.url("/a.txt"), "path": path, "checksum": MD5_OF_ABC, "status": "downloaded"});
    assert_eq!(
        ["0", "1", "2"].map(|title| titled(&run, title)["files"].clone()),
        [json!([result]), json!([result, result]), json!([])]
    );
    assert_eq!((folder.read(&format!("files/{path}")), saved(&folder, "files")), ("abc".into(), vec![path]));

    let files = titled(&crawl(""), "0")["files"].clone();
    assert_eq!(
        (of_each(&files, "status"), of_each(&files, "checksum")),
        (vec!["uptodate".into()], vec![MD5_OF_ABC.into()])
    );
    assert_eq!(site.hits_on("/a.txt").len(), 1);
    crawl("-s FILES_EXPIRES=0").counts("file_status_count/downloaded", 1);
}

#[test]
fn redirects_are_followed_only_if_they_are_allowed() {
    let site = site_with("file_urls", &[&["/moved"], &["/also-moved"]]);
    site.raw("/moved", redirect(302, "/a.txt")).raw("/also-moved", redirect(301, "/a.txt"));
    let words = words("lists", &site, &[FILES]);
    assert_eq!(titled(&depot().crawl(&words).ok(), "0")["files"], json!([]));
    let run = depot().crawl(&format!("{words} -s MEDIA_ALLOW_REDIRECTS=1")).ok();
    assert_eq!(of_each(&titled(&run, "0")["files"], "url"), [site.url("/moved")]);
    assert_eq!(of_each(&titled(&run, "1")["files"], "checksum"), [MD5_OF_ABC]);
}

#[test]
fn a_subclass_chooses_requests_paths_and_results_but_stays_in_the_store() {
    let paths = ["/a.txt?x/y.txt", "/gone?z", "/cut?z", "/a.txt?../settings.py", "/a.txt?link/settings.py"];
    let (folder, site) = (depot(), site_with("file_urls", &[&paths, &[]]));
    site.raw("/cut", Vec::new());
    std::fs::create_dir(folder.path("files")).unwrap();
    std::os::unix::fs::symlink("../depot", folder.path("files/link")).unwrap();

    let run =
        folder.crawl(&words("lists", &site, &["depot.media.Named"])).titled(&["0"]).counts("item_dropped_count", 1);
    let failed = "FileException";
    assert_eq!(titled(&run, "0")["files"], json!(["x/y.txt", failed, "no reply", failed, failed]));
    assert_eq!(site.hits_on(paths[0])[0].header("x-title"), Some("0"));
    assert_eq!(saved(&folder, "files"), ["x/y.txt"]);
    assert!(!folder.path("settings.py").exists() && folder.read("depot/settings.py").contains("SPIDER_MODULES"));
}

#[test]
fn a_subclass_can_await_the_item_and_have_fields_of_its_own() {
    let site = site_with("manuals", &[&["/a.txt", "/gone"]]);
    let run = depot()
        .crawl(&format!("{} -s COUNTED_FILES_URLS_FIELD=manuals", words("lists", &site, &["depot.media.Counted"])));
    assert_eq!(run.ok().items(), [json!({"title": "0", "count": 1})]);
}

#[test]
fn a_large_file_passes_neither_through_the_sandbox_nor_the_limit_on_pages() {
    let (folder, site) = (depot(), site_with("file_urls", &[&["/large"]]));
    let content = vec![0; 100 << 20];
    site.raw("/large", reply(200, &[], &content));
    let run = folder.crawl(&format!("{} -s PLUGIN_MEMORY_LIMIT=90MiB", words("lists", &site, &[FILES]))).ok();
    assert_eq!(of_each(&titled(&run, "0")["files"], "checksum"), ["2f282b84e7e608d5852449ed940bfc51"]);
    let [path] = &saved(&folder, "files")[..] else { panic!("{:?}", saved(&folder, "files")) };
    assert!(std::fs::read(folder.path(&format!("files/{path}"))).unwrap() == content);
}

#[test]
fn a_killed_job_gives_each_waiting_item_once() {
    let (folder, site) = (depot(), site_with("file_urls", &[&["/a.txt", "/slow"], &["/slow", "/a.txt"], &["/a.txt"]]));
    site.stream("/slow", hang);
    let words = format!("{} -s JOBDIR=job -o items.jsonl", words("lists", &site, &[FILES]));
    let mut first = folder.spawn(&format!("crawl {words}"));
    // By the time that this item is written, the job holds the other two.
    wait_until(|| folder.path("items.jsonl").metadata().is_ok_and(|file| file.len() > 0));
    first.kill().unwrap();
    first.wait().unwrap();

    site.raw("/slow", reply(200, &[], "slow"));
    let run = folder.crawl(&words).ok();
    let run = Run { out: folder.read("items.jsonl"), ..run }.titled(&["0", "1", "2"]);
    assert_eq!(of_each(&titled(&run, "1")["files"], "url"), [site.url("/slow"), site.url("/a.txt")]);
    assert_eq!((site.hits_on("/items").len(), site.hits_on("/a.txt").len()), (1, 1));
}

#[test]
fn a_store_that_cannot_be_used_ends_the_crawl() {
    let (folder, site) = (depot(), site_with("file_urls", &[&["/a.txt"]]));
    let words = words("lists", &site, &[FILES]);
    folder.crawl(&format!("{words} -s FILES_STORE=scrapy.cfg/files")).exits(1).logs("cannot write to FILES_STORE");
    folder.crawl(&format!("{words} -s FILES_STORE=gs://bucket/files")).exits(1).logs("save to a folder");
    assert_eq!(site.paths(), [""; 0]);
}

#[test]
fn images_are_converted_filtered_and_shrunk() {
    let picture = |width, height, format| {
        let mut file = Cursor::new(Vec::new());
        RgbImage::from_pixel(width, height, Rgb([0, 127, 255])).write_to(&mut file, format).unwrap();
        file.into_inner()
    };
    let photo = picture(30, 45, ImageFormat::Jpeg);
    let (folder, site) = (depot(), site_with("image_urls", &[&["/wide", "/narrow", "/a.txt", "/photo"]]));
    site.raw("/wide", reply(200, &[], picture(100, 33, ImageFormat::Png)))
        .raw("/narrow", reply(200, &[], picture(9, 100, ImageFormat::Gif)))
        .raw("/photo", reply(200, &[], &photo));
    let settings = r#"-s IMAGES_MIN_WIDTH=10 -s COVERS_IMAGES_THUMBS={"small":[20,20]}"#;
    let run = folder.crawl(&format!("{} {settings}", words("lists", &site, &["depot.media.Covers"]))).ok();

    assert_eq!(of_each(&titled(&run, "0")["images"], "path"), ["0/wide.jpg", "0/photo.jpg"]);
    let size = |path: &String| {
        let content = std::fs::read(folder.path(&format!("images/{path}"))).unwrap();
        let image = image::load_from_memory_with_format(&content, ImageFormat::Jpeg).unwrap();
        format!("{path} {}x{}", image.width(), image.height())
    };
    assert_eq!(
        saved(&folder, "images").iter().map(size).collect::<Vec<_>>(),
        ["0/photo.jpg 30x45", "0/wide.jpg 100x33", "small/photo.jpg 13x20", "small/wide.jpg 20x7"]
    );
    assert_eq!(std::fs::read(folder.path("images/0/photo.jpg")).unwrap(), photo);
}

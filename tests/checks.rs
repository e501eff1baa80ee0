//! Recording a crawl, and checking a spider against it.

use crate::support::*;

fn recorded_text(folder: &Folder) -> String {
    let files =
        walkdir::WalkDir::new(folder.path("checks")).into_iter().flatten().filter(|entry| entry.path().is_file());
    files.map(|entry| std::fs::read_to_string(entry.path()).unwrap()).collect()
}

#[test]
fn a_change_is_shown_until_it_is_accepted() {
    let (site, folder) = (Site::new(), Folder::with(&["probe"]));
    site.json("/", json!({"requests": [{"url": "/a", "tag": {"id": 1}}, {"url": "/gone"}]})).pages(&["/a"]);
    folder.run("check").exits(1).logs("--record");
    folder
        .crawl(&format!("probe {} -a label=old --record -s CONCURRENT_REQUESTS=1", site.url("/")))
        .ok()
        .logs("Recorded 3 calls");
    assert_eq!(folder.run("check").ok().out, "probe: the start and 3 calls checked, all as recorded\n");

    let head = "checks/probe/recording.json";
    folder.write(head, format!("\u{FEFF}{}", folder.read(head).replace("\"old\"", "\"new\"").replace('\n', "\r\n")));
    let out = folder.run("check probe").exits(1).logs("--accept").out;
    assert!(out.contains(&format!("tagged on {} differs from checks/probe/00002.json", site.url("/a"))), "{out}");
    assert!(
        out.contains("\n-      \"label\": \"old\",\n+      \"label\": \"new\",\n") && out.ends_with("2 different\n"),
        "{out}"
    );
    folder.run("check --accept").ok();
    folder.run("check").ok();
    assert_eq!(site.paths().len(), 3);

    folder.write(head, folder.read(head).replace("\"version\": 1", "\"version\": 2"));
    folder.run("check").exits(1).logs("its version is 2");
}

#[test]
fn a_recording_holds_no_credentials_in_any_spelling() {
    let (site, folder) = (Site::new(), Folder::with(&["login", "api"]));
    let form = "<form method=post action=/in><input type=hidden name=csrf value=hunter2-form><input type=password name=password></form>";
    site.raw("/login", reply(200, &["Set-Cookie: s=hunter2-cookie"], form));
    site.raw(
        "/in",
        reply(
            307,
            &["Set-Cookie: t=hunter2-on-the-way", "Location: /home;jsessionid=hunter2-path?code=hunter2-0123456789"],
            "",
        ),
    );
    site.answer("/home;jsessionid=hunter2-path", |hit| {
        reply(
            200,
            &["X-Auth-Token: hunter2-header"],
            format!("<title>in</title>{} {:?} hunter2-header hunter2-basic", hit.body, hit.header("cookie")),
        )
    });
    let auth = "-s HTTPAUTH_USER=u -s HTTPAUTH_PASS=hunter2-basic";
    folder
        .crawl(&format!(
            "login {} -a user=ann -a password=hunter2&/ {auth} --record",
            site.url("/login?api_key=hunter2-url")
        ))
        .ok()
        .titled(&["in"]);

    site.json(
        "/list",
        json!({"results": [{"id": 1, "url": "/item?t=hunter2-token"}], "refresh_token": "hunter2-json"}),
    )
    .json("/item", json!({"you": "hunter2-token"}));
    folder
        .crawl(&format!("api {} -a token=hunter2-token --record", site.url_on("u:hunter2-userinfo@localhost", "/list")))
        .ok();

    let text = recorded_text(&folder);
    assert!(!text.contains("hunter2") && text.contains("password=REDACTED&username=ann"), "{text}");
    assert_eq!(folder.run("check").ok().out.lines().count(), 2);
}

//! The steps that a request takes in the browser.

use super::*;

in_each_language! {
    every_step_is_taken_and_its_results_reach_the_spider,
}

/// A page that lists what is done to it.
pub const CONTROLS: &str = "
    const log = (text) => document.querySelector('#log').append(Object.assign(document.createElement('li'), {textContent: text}));
    root.innerHTML = `<form><input id=name value=old></form><p id=menu>Menu</p><button id=open>Open</button>
        <button id=more>More</button><ul id=log></ul><div style='height: 2000px'></div>`;
    document.forms[0].onsubmit = (event) => (event.preventDefault(), log('sent ' + event.target[0].value));
    menu.onmouseenter = () => (log('hovered'), menu.onmouseenter = null);
    document.querySelector('#open').onclick = (event) => log('opened ' + event.isTrusted);
    more.onclick = () => fetch('/more').then(r => r.json()).then(d => log(d.word));
    onscroll = () => scrollY > 1000 && (log('scrolled'), onscroll = null)";

fn every_step_is_taken_and_its_results_reach_the_spider(language: Language) {
    let (site, folder) = (Site::new(), language.with(&["browsing"]));
    site.page("/", &[]).raw("/app", app(CONTROLS)).raw("/plain", app(CONTROLS)).json("/more", json!({"word": "more"}));
    let run = folder.crawl(&format!("browsing {} -s RENDER=auto -s FILES_STORE=files", site.url("/"))).ok();
    let (item, reply) = (run.item("/app"), json!([site.url("/more"), "GET", 200, {"word": "more"}]));
    assert_eq!(item["log"], json!(["sent Zoë", "hovered", "opened true", "more", "more", "scrolled"]));
    assert_eq!([&item["replies"], &item["results"]], [&json!([reply, reply]), &json!([{"sum": 3}])]);
    let picture = std::fs::read(folder.path("files").join(item["saved"].as_str().unwrap())).unwrap();
    assert_eq!(item["sizes"], json!([picture.len()]));
    assert!(image::load_from_memory(&picture).unwrap().height() > 2000);
    assert_eq!(
        run.item("/plain"),
        json!({"url": site.url("/plain"), "log": [], "replies": [], "results": [], "saved": null, "sizes": []})
    );
}

#[test]
fn scrolling_and_clicking_go_on_until_nothing_more_comes() {
    let site = Site::new();
    let load = "let n = 0; const load = async () => { const d = await (await fetch('/next')).json();
        if (n < 6) list.insertAdjacentHTML('beforeend', `<li style='height: 500px'>${n++}`); return n < 6 };";
    let observer = format!(
        "{load} new IntersectionObserver(([seen]) => seen.isIntersecting && load()).observe(end); load(); load()"
    );
    site.json("/next", json!({}));
    site.raw(
        "/window",
        app_with("<ul id=list></ul><p id=end>.</p><footer style='height: 3000px'></footer>", &observer, &[]),
    );
    site.raw(
        "/pane",
        app_with("<div style='height: 400px; overflow: auto'><ul id=list></ul><p id=end>.</p></div>", &observer, &[]),
    );
    let banner = "<ul id=list></ul><button id=more>More</button><div style='position: fixed; inset: 0'></div>";
    let button = format!(
        "{load} more.onclick = async () => {{ more.disabled = true; if (await load()) more.disabled = false }}"
    );
    site.raw("/button", app_with(banner, &button, &[]));
    let throttled = format!(
        "{load} let moved; onscroll = () => moved = true; setInterval(() => moved && (moved = false, load()), 400); load(); load()"
    );
    site.raw("/throttled", app_with("<ul id=list></ul>", &throttled, &[]));
    let scroll = json!([{"scroll_to_end": {}}]);
    let click = json!([{"click_until_gone": {"selector": "button:has-text('more')"}}]);
    let requests = json!([{"url": "/window", "steps": scroll}, {"url": "/pane", "steps": scroll}, {"url": "/throttled", "steps": scroll}, {"url": "/button", "steps": click}]);
    let run = requested(&site, requests, "").ok();
    for path in ["/window", "/pane", "/throttled", "/button"] {
        assert_eq!(run.item(path)["items"], json!(["0", "1", "2", "3", "4", "5"]), "{path}");
    }
}

#[test]
fn a_form_is_filled_and_followed_to_its_page_or_its_file() {
    let site = Site::new();
    let form = "<form method=post action=/search><input name=q value=old><input name=gone value=old><input type=date name=day>
        <select name=size><option value=s>Small<option value=l>Large</select><label><input type=checkbox name=new>New</label>
        <input type=submit value=Search></form><a href=/export.csv>Export</a>";
    site.raw("/form", app_with(form, "", &[])).raw("/search", redirect(303, "/found")).page("/found", &[]);
    site.raw("/export.csv", reply(200, &["Content-Type: text/csv"], "a,b"));
    let fill = |selector, value| json!({"fill": {"selector": selector, "value": value}});
    let steps = json!([
        fill("//input[@name='q']", "tea \"&"), fill("[name=gone]", ""), fill("[name=day]", "2024-02-29"), fill("select", "Large"),
        fill("text=New", "true"), {"click": {"selector": "text='Search'"}}, {"wait_for": {"selector": "form", "state": "detached"}},
    ]);
    let requests = json!([{"url": "/form", "steps": steps}, {"url": "/form", "steps": [{"click": {"selector": "a"}}]}]);
    let run = requested(&site, requests, "").ok();
    assert_eq!(site.hits_on("/search")[0].body, "q=tea+%22%26&gone=&day=2024-02-29&size=l&new=on");
    assert_eq!([&run.item("/found")["title"], &run.item("/export.csv")["type"]], ["/found", "text/csv"]);
}

#[test]
fn a_selector_reaches_into_a_component() {
    let site = Site::new();
    let script = "for (const host of document.querySelectorAll('x-field')) { host.attachShadow({mode: 'open'}).innerHTML = '<p><input></p>';
        host.oninput = (event) => root.innerHTML += '<li>' + host.id + event.composedPath()[0].value }";
    site.raw("/app", app_with("<form><x-field id=a></x-field><x-field id=b></x-field></form>", script, &[]));
    let steps =
        json!([{"fill": {"selector": "form #b p > input", "value": "1"}}, {"fill": {"selector": "#a", "value": "2"}}]);
    assert_eq!(
        requested(&site, json!([{"url": "/app", "steps": steps}]), "").ok().item("/app")["items"],
        json!(["b1", "a2"])
    );
}

#[test]
fn a_step_that_fails_names_itself_and_its_page() {
    let site = Site::new();
    let endless = "onscroll = () => root.insertAdjacentHTML('beforeend', '<p style=\"height: 900px\">'); onscroll()";
    site.raw("/a", app_with("<input hidden>", endless, &[])).json("/json", json!({}));
    let cases = [
        (
            json!([{"wait": {"seconds": 0}}, {"click": {"selector": "#none", "timeout": 0.2}}]),
            "step 2, click \"#none\": after 0 s, nothing matches it",
        ),
        (
            json!([{"fill": {"selector": "input", "value": "hunter2", "timeout": 0.2}}]),
            "step 1, fill \"input\": after 0 s, it is not visible",
        ),
        (json!([{"wait_for": {"selector": "a[["}}]), "is not a valid selector"),
    ];
    let url = |number| format!("/a?{number}");
    let requests = cases.iter().enumerate().map(|(number, (steps, _))| json!({"url": url(number), "steps": steps}));
    let requests = requests.chain([json!({"url": "/json", "steps": [{"screenshot": {}}]})]).collect();
    let run = requested(&site, requests, "").counts("failed/step", 4).counts("retry/count", 0);
    for (number, (_, words)) in cases.iter().enumerate() {
        let message = run.item(&url(number))["message"].as_str().unwrap().to_owned();
        assert!(
            message.contains(words) && run.log.contains(&format!("{}: {message}", site.url(&url(number)))),
            "{message}\n{}",
            run.log
        );
    }
    assert!(!run.logs("step 1, screenshot: the response is not a web page").log.contains("hunter2"));
    requested(&site, json!([{"url": "/a", "steps": [{"scroll_to_end": {}}]}]), "-s DOWNLOAD_TIMEOUT=12")
        .logs("give the step a limit");
    requested(&site, json!([{"url": "/a", "steps": [{"press": {"key": "Return"}}]}]), "")
        .logs("\"Return\" is not a key");
    requested(&site, json!([{"url": "/a", "render": "off", "steps": [{"screenshot": {}}]}]), "")
        .logs("`render` is off");
}

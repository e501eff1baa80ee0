//! Running a project's spiders through the library alone.

use wasmcrawl::project::Project;
use wasmcrawl::runner::{CrawlOptions, LocalJob, Runner, UsageError};
use wasmcrawl::{Reason, Resume, Url};

use crate::support::*;

/// Opens the project in a folder. Its file gets the settings, so that their paths are relative to the folder.
fn open(folder: &Folder, settings: &str) -> Runner {
    folder.write("wasmcrawl.toml", format!("AUTOTHROTTLE_ENABLED = false\n{settings}"));
    Runner::new(Some(Project::at(&folder.path(""))), &[]).unwrap()
}

fn starting_at(url: &str) -> CrawlOptions {
    let mut options = CrawlOptions::default();
    options.start_urls.push(url.parse().unwrap());
    options
}

#[tokio::test]
async fn a_spider_is_found_by_its_name_its_file_or_a_url() {
    let folder = Folder::with(&["shop", "tidy"]);
    let runner = open(&folder, "");
    let shop = runner.spider("shop").await.unwrap();
    assert_eq!(shop.path(), folder.path("plugins/shop.wasm"));
    assert_eq!(runner.spider(built("patient").to_str().unwrap()).await.unwrap().name(), "patient");

    let covered: Url = format!("http://{}/", shop.declarations().allowed_domains[0]).parse().unwrap();
    assert_eq!(runner.spider_for_url(&covered).await.unwrap().unwrap().name(), "shop");
    assert!(runner.spider_for_url(&"http://other.invalid/".parse().unwrap()).await.unwrap().is_none());

    assert_eq!(runner.spider_names().await.unwrap(), ["shop"]);
    assert!(runner.spider("tidy").await.is_err() && runner.plugin("tidy").await.is_ok());
    assert!(runner.spider("shopp").await.is_err());
}

#[tokio::test]
async fn several_spiders_run_at_once_and_one_failure_spares_the_rest() {
    let (site, folder) = (Site::new(), Folder::with(&["login", "patient", "tree"]));
    site.page("/", &["/a", "/b"]).pages(&["/a", "/b"]);
    let runner = open(&folder, "JOBDIR = 'jobs'\nFEEDS = '%(name)s.jsonl'");
    let spiders: Vec<_> = runner.all_spiders().await.unwrap().into_iter().map(|(_, spider)| spider.unwrap()).collect();

    let reports = runner.group(&spiders, &starting_at(&site.url("/"))).unwrap().run().await;

    let [login, patient, tree] = reports.try_into().unwrap();
    assert!(login.unwrap_err().is::<UsageError>(), "it lacks an argument");
    for (name, report) in [("patient", patient), ("tree", tree)] {
        assert_eq!(report.unwrap().reason, Reason::Finished);
        assert_eq!(folder.rows(&format!("{name}.jsonl")).len(), 3);
        let status = LocalJob::open(folder.path("jobs").join(name)).unwrap().status().unwrap();
        assert_eq!((status.spider.as_str(), status.is_finished, status.items), (name, true, 3));
    }
    assert!(open(&folder, "FEEDS = 'all.json'").group(&spiders, &CrawlOptions::default()).is_err());
}

#[tokio::test]
async fn a_group_refuses_a_spider_twice_and_a_default_feed_that_two_would_corrupt() {
    let folder = Folder::with(&["patient", "tree"]);
    let (runner, mut options) = (open(&folder, ""), CrawlOptions::default());
    let spiders =
        async |names: [&str; 2]| [runner.spider(names[0]).await.unwrap(), runner.spider(names[1]).await.unwrap()];
    assert!(runner.group(&spiders(["tree", "tree"]).await, &options).is_err());
    for (feed, is_shareable) in [("-", true), ("-:csv", false), ("all.jsonl", false), ("%(name)s.jsonl", true)] {
        options.default_feed = Some(feed.into());
        assert_eq!(runner.group(&spiders(["patient", "tree"]).await, &options).is_ok(), is_shareable, "{feed}");
    }
}

#[tokio::test]
async fn parse_returns_the_error_of_its_callers_output() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.pages(&["/"]);
    let (runner, url) = (open(&folder, ""), site.url("/").parse().unwrap());
    let spider = runner.spider("tree").await.unwrap();
    let parsed = runner.parse(Some(&spider), &url, Default::default(), |_| Err(std::io::Error::other("full"))).await;
    assert_eq!(parsed.unwrap_err().to_string(), "full");
}

#[tokio::test]
async fn a_shared_jobs_status_follows_the_job() {
    let (site, folder, queue) = (Site::new(), Folder::with(&["tree"]), Redis::start(""));
    site.pages(&["/", "/added"]);
    let runner = open(&folder, &format!("REDIS_URL = '{}'", queue.url()));
    runner.crawl(&runner.spider("tree").await.unwrap(), &starting_at(&site.url("/"))).await.unwrap();
    let job = async || runner.shared_job("tree").await.unwrap().unwrap();
    let mut watched = job().await;
    assert!(watched.status().await.unwrap().is_finished);
    job().await.add(vec![site.url("/added").parse().unwrap()]).await.unwrap();
    assert_eq!(watched.status().await.map(|status| (status.is_finished, status.waiting)).unwrap(), (false, 1));
}

#[tokio::test]
async fn a_finished_job_runs_again_only_when_it_is_restarted() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.page("/", &["/a"]).pages(&["/a"]);
    let runner = open(&folder, "JOBDIR = 'job'\nFEEDS = { 'a.jsonl' = { overwrite = true } }");
    let (spider, mut options) = (runner.spider("tree").await.unwrap(), starting_at(&site.url("/")));
    for (resume, hits) in [(Resume::default(), 1), (Resume::default(), 1), (Resume::Restart, 2)] {
        options.resume = resume;
        assert_eq!(runner.crawl(&spider, &options).await.unwrap().reason, Reason::Finished);
        assert_eq!((site.hits_on("/a").len(), folder.rows("a.jsonl").len()), (hits, 2));
    }
}

#[tokio::test]
async fn a_jobs_failures_are_listed_and_retried() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.page("/", &["/gone"]).in_turn("/gone", vec![status(404), page("/gone", &[])]);
    let runner = open(&folder, "JOBDIR = 'job'\nFEEDS = 'a.jsonl'");
    let (spider, mut options) = (runner.spider("tree").await.unwrap(), starting_at(&site.url("/")));
    let failed_paths = || {
        let (job, mut paths) = (LocalJob::open(folder.path("job")).unwrap(), Vec::new());
        job.for_each_failure(|failure| {
            paths.push(failure.request.url.path().to_owned());
            Ok(())
        })
        .unwrap();
        paths
    };

    runner.crawl(&spider, &options).await.unwrap();
    assert_eq!(failed_paths(), ["/gone"]);
    let job = LocalJob::open(folder.path("job")).unwrap();
    assert_eq!(job.status().unwrap().failed, 1);

    options.resume = Resume::RetryFailed;
    runner.crawl(&spider, &options).await.unwrap();
    assert_eq!((job.status().unwrap().failed, folder.rows("a.jsonl").len(), site.hits_on("/").len()), (0, 2, 1));
}

#[tokio::test]
async fn a_projects_crawl_streams_its_items_under_the_projects_settings() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.numbered(5);
    let runner = open(&folder, "[spiders.tree]\nDEPTH_LIMIT = 1");
    let crawl = runner.create_crawl(&runner.spider("tree").await.unwrap()).await.unwrap();
    let mut running = crawl.start_url(site.url("/n?0").parse().unwrap()).stream().await.unwrap();
    assert!(running.next().await.is_some());
    assert_eq!(running.finish().await.unwrap().stats.count("request_depth_max"), 1);
}

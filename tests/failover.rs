//! Redis servers as operators run them: with an ACL, and with a replica that takes over.

use std::sync::{Mutex, mpsc};

use crate::support::*;

#[test]
fn a_user_without_the_dangerous_commands_can_crawl_and_manage_the_job() {
    let (site, server, folder) = (Site::new(), Redis::start(""), Folder::with(&["tree"]));
    site.numbered(5);
    server.command::<()>("ACL SETUSER app on >pw ~wasmcrawl:* +@all -@dangerous");
    let url = format!("-s REDIS_URL={}", server.url().replace("//", "//app:pw@"));
    for more in ["", "--restart"] {
        folder.run(&format!("crawl tree {} -O a.jsonl {url} {more}", site.url("/n?0"))).ok().logs("noeviction");
        assert_eq!(lost_and_repeated(&folder.rows("a.jsonl"), "title", 5), (0, 0));
    }
    for flag in ["", "--failed", "--delete"] {
        folder.run(&format!("job tree {flag} {url}")).ok();
    }
    assert_eq!(server.command::<u32>("DBSIZE"), 0);
}

/// Crawls through `primary`, and runs `fail_over` while the second page is in work.
fn crawls_on(primary: Redis, replica: &Redis, fail_over: impl FnOnce(Redis) -> Option<Redis>) {
    let (site, folder, (go_on, may_go_on)) = (Site::new(), Folder::with(&["tree"]), mpsc::channel::<()>());
    let may_go_on = Mutex::new(may_go_on);
    site.page("/", &["/held"]).pages(&["/last"]).answer("/held", move |_| {
        _ = may_go_on.lock().unwrap().recv();
        page("/held", &["/last"])
    });
    // A cluster lists a replica only once it has copied something.
    replica.catch_up_with(&primary);
    let worker = folder.spawn(&format!("crawl tree {} -O a.jsonl -s REDIS_URL={}", site.url("/"), primary.url()));
    site.wait_for("/held");
    replica.catch_up_with(&primary);
    let _old_primary = fail_over(primary);
    drop(go_on);
    Run::of(worker.wait_with_output().unwrap()).ok();
    let titles: Vec<_> = folder.rows("a.jsonl").iter().map(|row| row["title"].clone()).collect();
    assert_eq!(titles, ["/", "/held", "/last"]);
}

#[test]
fn a_worker_goes_on_with_the_replica_of_a_cluster_node_that_has_died() {
    let bus = [free_port(), free_port()];
    let flags = "--cluster-enabled yes --repl-diskless-sync-delay 0 --cluster-node-timeout 1000 --cluster-port";
    let [primary, replica] = bus.map(|port| Redis::start(&format!("{flags} {port}")));
    primary.command::<()>("CLUSTER ADDSLOTSRANGE 0 16383");
    replica.command::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {}", primary.port, bus[0]));
    for node in [&primary, &replica] {
        node.wait_until("CLUSTER INFO", "cluster_state:ok");
    }
    replica.command::<()>(&format!("CLUSTER REPLICATE {}", primary.command::<String>("CLUSTER MYID")));
    replica.catch_up_with(&primary);
    primary.wait_until("CLUSTER SLOTS", &format!("({})", replica.port));
    crawls_on(primary, &replica, |primary| {
        drop(primary);
        replica.command::<()>("CLUSTER FAILOVER TAKEOVER");
        None
    });
}

#[test]
fn a_worker_follows_a_server_that_has_become_a_replica() {
    let primary = Redis::start("--repl-diskless-sync-delay 0");
    let replica = Redis::start(&format!("--replicaof 127.0.0.1 {}", primary.port));
    crawls_on(primary, &replica, |primary| {
        primary.command::<()>("FAILOVER");
        replica.wait_until("INFO replication", "role:master");
        Some(primary)
    });
}

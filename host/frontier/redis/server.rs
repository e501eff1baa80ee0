//! The connection to the server that holds a job, and the job's keys.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Client, Cmd, FromRedisValue, InfoDict, RedisError, RedisResult, Script, TlsCertificates,
    Value,
};
use url::Url;

use crate::context::Log;
use crate::settings::Settings;

/// The names of a job's keys, in the order that `sync.lua` takes them.
const KEYS: [&str; 21] = [
    "meta",
    "seen",
    "redirected",
    "queue",
    "later",
    "ready",
    "timed",
    "hosts",
    "leases",
    "hops",
    "workers",
    "about",
    "sequences",
    "values",
    "value-log",
    "cookies",
    "cookie-log",
    "locks",
    "items",
    "failed",
    "stats",
];
const SYNC_SOURCE: &str = include_str!("sync.lua");
static SYNC: LazyLock<Script> = LazyLock::new(|| Script::new(SYNC_SOURCE));
/// A cluster is asked for its nodes this often.
const NODES_INTERVAL: Duration = Duration::from_secs(10);

pub struct Server {
    pub job: String,
    /// The server's host and port.
    pub shown: String,
    url: Url,
    /// The URL's node and those that it has named. The first is in use, and goes last when it fails.
    nodes: VecDeque<Url>,
    /// The time at which to ask for the nodes again. It is `None` for a server that does not tell.
    nodes_due: Option<Instant>,
    roots: Option<Vec<u8>>,
    connection: Option<MultiplexedConnection>,
    pub max_memory: Option<u64>,
}

/// Returns whether an error is transient: the server is away, starting, full or handing the job to another node.
pub fn is_transient(error: &RedisError) -> bool {
    error.is_io_error()
        || error.is_cluster_error()
        || matches!(
            error.code(),
            Some("LOADING" | "BUSY" | "READONLY" | "MASTERDOWN" | "OOM" | "MISCONF" | "NOREPLICAS")
        )
}

impl Server {
    pub async fn connect(settings: &Settings, job: &str) -> Result<Self> {
        let url = settings.redis_url.clone().context("REDIS_URL is not set")?.0;
        let roots = settings
            .redis_ca_file
            .as_ref()
            .map(|path| std::fs::read(path).with_context(|| format!("REDIS_CA_FILE {}", path.display())))
            .transpose()?;
        let shown = format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(6379));
        let (nodes, nodes_due) = ([url.clone()].into(), Some(Instant::now()));
        let mut server =
            Self { job: job.into(), shown, url, nodes, nodes_due, roots, connection: None, max_memory: None };
        server.meta().await.map_err(|error| anyhow!("cannot use the Redis server at {}: {error}", server.shown))?;
        Ok(server)
    }

    /// Refuses a server that may drop the job's keys, and warns of one that a restart would empty.
    pub async fn check(&mut self, log: &Log) -> Result<()> {
        let info: InfoDict = match self.query(&redis::cmd("INFO")).await {
            Err(error) if !is_transient(&error) => {
                log.warn(format_args!(
                    "the Redis server at {} does not let this user run INFO, so make sure yourself that it has `maxmemory-policy noeviction` and `appendonly yes`, or allow `+info`",
                    self.shown
                ));
                return Ok(());
            }
            info => info?,
        };
        let policy: String = info.get("maxmemory_policy").unwrap_or_default();
        // The `volatile-` policies take only keys that expire, and a job has none.
        ensure!(
            !policy.starts_with("allkeys"),
            "the Redis server at {} may evict keys, and with them requests and items: its maxmemory-policy is {policy}; set that to noeviction",
            self.shown
        );
        if info.get("aof_enabled") == Some(0) {
            log.warn(format_args!(
                "the Redis server at {} has `appendonly no`, so if it crashes, the job goes back to its last snapshot",
                self.shown
            ));
        }
        self.max_memory = info.get("maxmemory").filter(|&bytes| bytes > 0);
        Ok(())
    }

    /// Returns the full name of one of the job's keys. The braces keep a job's keys in one slot of a cluster.
    pub fn key(&self, name: &str) -> String {
        format!("wasmcrawl:{{{}}}:{name}", self.job)
    }

    pub fn keys(&self) -> Vec<String> {
        KEYS.iter().map(|name| self.key(name)).collect()
    }

    async fn open(&self) -> RedisResult<MultiplexedConnection> {
        let url = self.nodes[0].as_str();
        let client = match self.roots.clone() {
            Some(roots) => Client::build_with_tls(url, TlsCertificates { client_tls: None, root_cert: Some(roots) }),
            None => Client::open(url),
        };
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(Duration::from_secs(10)))
            .set_response_timeout(Some(Duration::from_secs(30)));
        client?.get_multiplexed_async_connection_with_config(&config).await
    }

    async fn attempt<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.open().await.inspect_err(|_| self.nodes.rotate_left(1))?,
        };
        let result = command.query_async(&mut connection).await;
        // A node that is cut off from the rest of its cluster still answers.
        if result.as_ref().is_err_and(|error| error.is_io_error() || error.code() == Some("CLUSTERDOWN")) {
            self.nodes.rotate_left(1);
        }
        self.connection = result.as_ref().err().is_none_or(|error| !is_transient(error)).then_some(connection);
        result
    }

    /// Returns the URL with another host and port. An empty host is the one that was asked.
    fn node_at(&self, host: &str, port: u16) -> Option<Url> {
        let mut node = self.nodes[0].clone();
        if !host.is_empty() {
            node.set_host(Some(&if host.contains(':') { format!("[{host}]") } else { host.into() })).ok()?;
        }
        node.set_port(Some(port)).ok().map(|()| node)
    }

    fn move_to(&mut self, node: Url) {
        self.nodes.retain(|other| *other != node);
        self.nodes.push_front(node);
        self.connection = None;
    }

    /// Learns a cluster's nodes, since one that has died cannot say which has taken its place.
    async fn learn_nodes(&mut self) {
        let ranges: Vec<Vec<Value>> = match self.attempt(redis::cmd("CLUSTER").arg("SLOTS")).await {
            Ok(ranges) => ranges,
            Err(error) => return self.nodes_due = self.nodes_due.filter(|_| is_transient(&error)),
        };
        // A range is its first slot, its last and its nodes, each of which starts with a host and a port.
        let node = |node: &Value| {
            let (host, port): (Option<String>, u16) =
                redis::from_redis_value(Value::Array(node.as_sequence()?.get(..2)?.into())).ok()?;
            self.node_at(&host.unwrap_or_default(), port)
        };
        let mut others: BTreeSet<_> = ranges.iter().flat_map(|range| range.iter().skip(2)).filter_map(node).collect();
        others.insert(self.url.clone());
        others.remove(&self.nodes[0]);
        self.nodes.truncate(1);
        self.nodes.extend(others);
        self.nodes_due = Some(Instant::now() + NODES_INTERVAL);
    }

    /// Returns the server that this one has become a replica of.
    async fn primary(&mut self) -> Option<Url> {
        let info: InfoDict = self.attempt(redis::cmd("INFO").arg("replication")).await.ok()?;
        self.node_at(&info.get::<String>("master_host")?, info.get("master_port")?)
    }

    /// Follows the job to the node that has it, and loads the script if the server has lost it.
    pub async fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        if self.connection.is_some() && self.nodes_due.is_some_and(|due| due <= Instant::now()) {
            self.learn_nodes().await;
        }
        for _ in 0..3 {
            let error = match self.attempt(command).await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let node = match error.code() {
                Some("NOSCRIPT") => {
                    self.attempt::<()>(redis::cmd("SCRIPT").arg("LOAD").arg(SYNC_SOURCE)).await?;
                    continue;
                }
                Some("MOVED") => error
                    .redirect_node()
                    .and_then(|(address, _)| address.rsplit_once(':'))
                    .and_then(|(host, port)| self.node_at(host, port.parse().ok()?)),
                Some("READONLY") => self.primary().await,
                _ => None,
            };
            self.move_to(node.ok_or(error)?);
        }
        self.attempt(command).await
    }

    /// Returns a call of `sync.lua`, to add its arguments to.
    pub fn sync(&self) -> Cmd {
        redis::cmd("EVALSHA").arg(SYNC.get_hash()).arg(KEYS.len()).arg(self.keys()).take()
    }

    /// Returns a command on one of the job's keys.
    pub fn on(&self, command: &str, key: &str) -> Cmd {
        redis::cmd(command).arg(self.key(key)).take()
    }

    pub async fn meta(&mut self) -> RedisResult<BTreeMap<String, String>> {
        self.query(&self.on("HGETALL", "meta")).await
    }
}

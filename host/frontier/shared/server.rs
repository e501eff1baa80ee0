//! The connection to the server that holds a job, and the job's keys.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Client, Cmd, FromRedisValue, InfoDict, RedisError, RedisResult, Script, TlsCertificates,
};
use url::Url;

use crate::crawler::Log;
use crate::settings::Settings;

/// In the order that `sync.lua` takes them.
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

pub struct Server {
    pub job: String,
    /// Its host and port.
    pub shown: String,
    url: Url,
    /// The node that a cluster has said the job is on.
    node: Option<Url>,
    roots: Option<Vec<u8>>,
    connection: Option<MultiplexedConnection>,
    pub max_memory: Option<u64>,
}

/// Whether the server is away, starting, full or handing the job to another node.
pub fn may_pass(error: &RedisError) -> bool {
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
        let mut server = Self { job: job.into(), shown, url, node: None, roots, connection: None, max_memory: None };
        server.meta().await.map_err(|error| anyhow!("cannot use the Redis server at {}: {error}", server.shown))?;
        Ok(server)
    }

    /// Refuses a server that may drop the job's keys, and warns of one that a restart would empty.
    pub async fn check(&mut self, log: &Log) -> Result<()> {
        let info: InfoDict = self.query(&redis::cmd("INFO")).await?;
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

    /// The braces keep a job's keys in one slot of a cluster.
    pub fn key(&self, name: &str) -> String {
        format!("wasmcrawl:{{{}}}:{name}", self.job)
    }

    pub fn keys(&self) -> Vec<String> {
        KEYS.iter().map(|name| self.key(name)).collect()
    }

    async fn open(&self) -> RedisResult<MultiplexedConnection> {
        let url = self.node.as_ref().unwrap_or(&self.url).as_str();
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
            None => self.open().await.inspect_err(|_| self.node = None)?,
        };
        let result = command.query_async(&mut connection).await;
        self.connection = result.as_ref().err().is_none_or(|error| !may_pass(error)).then_some(connection);
        result
    }

    /// Follows a cluster to the job's node, and loads the script if the server has lost it.
    pub async fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        for _ in 0..3 {
            match self.attempt(command).await {
                Err(error) if error.code() == Some("NOSCRIPT") => {
                    self.attempt::<()>(redis::cmd("SCRIPT").arg("LOAD").arg(SYNC_SOURCE)).await?
                }
                Err(error) if error.code() == Some("MOVED") => {
                    let (host, port) =
                        error.redirect_node().and_then(|(address, _)| address.rsplit_once(':')).unwrap_or_default();
                    let mut node = self.url.clone();
                    // An empty host is the one that was asked.
                    _ = (
                        node.set_host(
                            Some(&if host.contains(':') { format!("[{host}]") } else { host.into() })
                                .filter(|host| !host.is_empty())
                                .map(String::as_str)
                                .or(self.url.host_str()),
                        ),
                        node.set_port(port.parse().ok()),
                    );
                    self.node = Some(node);
                }
                result => return result,
            }
        }
        self.attempt(command).await
    }

    /// A call of `sync.lua`, to add its arguments to.
    pub fn sync(&self) -> Cmd {
        redis::cmd("EVALSHA").arg(SYNC.get_hash()).arg(KEYS.len()).arg(self.keys()).take()
    }

    /// A command on one of the job's keys.
    pub fn on(&self, command: &str, key: &str) -> Cmd {
        redis::cmd(command).arg(self.key(key)).take()
    }

    pub async fn meta(&mut self) -> RedisResult<BTreeMap<String, String>> {
        self.query(&self.on("HGETALL", "meta")).await
    }
}

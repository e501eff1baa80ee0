//! A PostgreSQL URL and the `PG*` variables mean what they do to psql, which is asked each time.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::*;

/// A server whose table `items` notes how each row came, and the folder that is home to its clients.
struct Bench {
    server: Postgres,
    folder: Folder,
    site: Site,
}

impl Bench {
    fn new() -> Self {
        let bench = Self { server: Postgres::start(), folder: Folder::with(&["tree"]), site: Site::new() };
        bench.site.pages(&["/"]);
        bench.server.sql(
            "CREATE ROLE app LOGIN PASSWORD 'p:w';
            CREATE FUNCTION how() RETURNS text LANGUAGE sql AS $$
                SELECT concat_ws(' ', CASE WHEN ssl THEN 'encrypted' ELSE 'plain' END, current_setting('my.note', true))
                FROM pg_stat_ssl WHERE pid = pg_backend_pid() $$;
            CREATE TABLE items (url text, title text, how text DEFAULT how()); GRANT ALL ON items TO app",
        );
        bench
    }

    /// `rule` is a line of pg_hba.conf for the role `app`.
    fn restart(&self, rule: &str, certificate: &str, settings: &str) {
        let [key, certificate] = ["key", "crt"].map(|suffix| self.folder.read(&format!("{certificate}.{suffix}")));
        self.server.restart_with(&[
            ("pg_hba.conf", &format!("host all test 127.0.0.1/32 trust\n{rule}\n")),
            ("postgresql.auto.conf", &format!("ssl = on\nssl_ca_file = 'root.crt'\n{settings}\n")),
            ("root.crt", &self.folder.read("root.crt")),
            ("server.key", &key),
            ("server.crt", &certificate),
        ]);
    }

    /// Makes certificates as PostgreSQL's manual does. Those of version 1 have no alternative names.
    fn certify(&self) {
        let key = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
        let own = |name, host| format!("req -x509 {key} -subj /CN={host} -keyout {name}.key -out {name}.crt");
        let asked = |name, host| format!("req -new {key} -subj /CN={host} -keyout {name}.key -out {name}.csr");
        let signed =
            |name| format!("x509 -req -in {name}.csr -CA root.crt -CAkey root.key -set_serial 1 -out {name}.crt");
        self.folder.write("names", "subjectAltName = DNS:db.test");
        for words in [
            own("root", "root"),
            own("stranger", "root"),
            own("own", "localhost"),
            asked("old", "localhost"),
            signed("old"),
            asked("app", "app"),
            signed("app"),
            asked("named", "localhost"),
            signed("named") + " -extfile names",
        ] {
            let made = Command::new("openssl").args(words.split(' ')).current_dir(self.folder.path("")).output();
            assert!(made.expect("these tests need openssl").status.success(), "{words}");
        }
    }

    /// How psql's row arrives, which must be how the crawl's does.
    #[track_caller]
    fn login(&self, url: &str, variables: &[(&str, &str)]) -> String {
        let url = url.replace("PORT", &self.server.port.to_string());
        let mut psql = Command::new("psql");
        psql.args(["-Xwc", "INSERT INTO items DEFAULT VALUES", &url]).current_dir(self.folder.path(""));
        let crawl = self.folder.command(&format!("crawl tree {} -o {url}", self.site.url("/")));
        let [(expected, _), (found, log)] = [psql, crawl].map(|mut command| {
            let output = command.env("HOME", self.folder.path("")).envs(variables.iter().copied()).output().unwrap();
            (self.server.sql("DELETE FROM items RETURNING how").pop().unwrap_or("refused".into()), Run::of(output).log)
        });
        assert_eq!(found, expected, "{url}: {log}");
        found
    }
}

#[test]
fn each_sslmode_encrypts_and_verifies_as_psql_does() {
    let bench = Bench::new();
    let logins = |host: &str, queries: &[&str]| {
        let url = |query| format!("postgres://app@{host}:PORT/postgres?hostaddr=127.0.0.1&sslmode={query}");
        queries.iter().map(|query| bench.login(&url(query), &[])).collect::<Vec<_>>().join(" ")
    };
    let unverified = ["disable", "allow", "prefer", "require"];
    assert_eq!(logins("localhost", &unverified), "plain plain plain refused");
    bench.certify();
    for (access, certificate, expected) in [
        ("host", "old", "plain plain encrypted encrypted"),
        ("hostssl", "own", "refused encrypted encrypted encrypted"),
        ("hostnossl", "named", "plain plain plain refused"),
    ] {
        bench.restart(&format!("{access} all app 127.0.0.1/32 trust"), certificate, "");
        assert_eq!(logins("localhost", &unverified), expected);
    }

    for (certificate, root, host, settings) in [
        ("old", "root", "localhost", "ssl_max_protocol_version = 'TLSv1.2'"),
        ("own", "own", "localhost", ""),
        ("named", "root", "db.test", ""),
    ] {
        bench.restart("host all app 127.0.0.1/32 trust", certificate, settings);
        let [chain, full] = ["verify-ca", "verify-full"].map(|mode| format!("{mode}&sslrootcert={root}.crt"));
        assert_eq!(logins(host, &[&full, "require&sslrootcert=stranger.crt"]), "encrypted refused");
        assert_eq!(logins("other.test", &[&chain, &full]), "encrypted refused");
    }
    assert_eq!(logins("localhost", &["verify-full&sslrootcert=root.crt", "verify-ca"]), "refused refused");

    bench.restart("hostssl all app 127.0.0.1/32 cert", "old", "");
    assert_eq!(logins("localhost", &["require", "require&sslcert=app.crt&sslkey=app.key"]), "refused encrypted");
}

#[test]
fn what_a_url_leaves_out_comes_from_where_psql_takes_it() {
    let bench = Bench::new();
    bench.server.restart_with(&[("pg_hba.conf", "host all test 127.0.0.1/32 trust\nhost all app 127.0.0.1/32 md5\n")]);
    let (port, url) = (bench.server.port.to_string(), "postgres://app@127.0.0.1:PORT/postgres");
    let all = [
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", &port),
        ("PGUSER", "app"),
        ("PGDATABASE", "postgres"),
        ("PGPASSWORD", "p:w"),
    ];
    assert_eq!(bench.login("postgres://", &all), "plain");
    assert_eq!(bench.login("postgres://app:wrong@/", &all), "refused");
    assert_eq!(bench.login("postgres://", &[&all[..], &[("PGSSLMODE", "require")]].concat()), "refused");
    assert_eq!(bench.login("postgres://?options=-c%20my.note%3Da+b", &all), "plain a+b");
    assert_eq!(bench.login(&format!("postgres://127.0.0.1:{},127.0.0.1:PORT", closed_port()), &all), "plain");
    assert_eq!(bench.login(url, &[]), "refused");

    bench.folder.write(".pgpass", format!("*:1:*:app:wrong\n127.0.0.1:{port}:*:app:p\\:w\n"));
    assert_eq!(bench.login(url, &[]), "refused");
    std::fs::set_permissions(bench.folder.path(".pgpass"), PermissionsExt::from_mode(0o600)).unwrap();
    assert_eq!(bench.login(url, &[]), "plain");
    bench.folder.write(".pg_service.conf", "[other]\nuser=x\n[shop]\n# ours\nuser=app\noptions=-c my.note=served\n");
    assert_eq!(bench.login("postgres://127.0.0.1:PORT/postgres?service=shop", &[("PGUSER", "x")]), "plain served");
}

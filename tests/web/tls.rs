use crate::support::*;

#[test]
fn both_protocols_work_with_an_extra_authority_or_the_systems() {
    for protocol in ["h2", "http/1.1"] {
        let (site, folder) = (SecureSite::new(protocol), Folder::with(&["tree"]));
        folder.write("ca.pem", format!("\u{FEFF}{}", site.authority_pem.replace('\n', "\r\n")));
        folder
            .crawl(&format!("tree {} -s DOWNLOAD_CA_FILE=ca.pem", site.url("localhost")))
            .ok()
            .titled(&[protocol])
            .counts("retry/count", 0);
        if cfg!(target_os = "linux") {
            folder.write("roots.pem", &site.authority_pem);
            let run = folder
                .command(&format!("crawl tree {}", site.url("localhost")))
                .env("SSL_CERT_FILE", "roots.pem")
                .output();
            Run::of(run.unwrap()).ok().titled(&[protocol]);
        }
    }
}

#[test]
fn a_certificate_from_a_stranger_or_for_another_name_is_refused() {
    let (site, folder) = (SecureSite::new("h2"), Folder::with(&["tree"]));
    folder.write("ca.pem", &site.authority_pem);
    folder.crawl(&format!("tree {}", site.url("localhost"))).exits(1).counts("failed/tls", 1).logs("DOWNLOAD_CA_FILE");
    folder
        .crawl(&format!("tree {} -s DOWNLOAD_CA_FILE=ca.pem", site.url("other.localhost")))
        .exits(1)
        .logs("not valid for name");
    folder
        .crawl(&format!("tree {} -s DOWNLOAD_VERIFY_CERTIFICATES=false", site.url("other.localhost")))
        .ok()
        .titled(&["h2"]);
    folder
        .crawl(&format!("tree {} -s DOWNLOAD_CA_FILE=wasmcrawl.toml", site.url("localhost")))
        .exits(1)
        .logs("holds no certificate");
}

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CustomExtension, DnType, IsCa, KeyPair, date_time_ymd,
};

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

fn for_name(name: &str) -> CertificateParams {
    CertificateParams::new([name.into()]).unwrap()
}

fn as_authority(mut params: CertificateParams, name: &str) -> CertificateParams {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

fn root() -> CertifiedIssuer<'static, KeyPair> {
    CertifiedIssuer::self_signed(as_authority(Default::default(), "root"), KeyPair::generate().unwrap()).unwrap()
}

fn crawl_trusting(pem: &str, words: &str) -> Run {
    let folder = Folder::with(&["tree"]);
    folder.write("ca.pem", pem);
    folder.crawl(&format!("tree {words} -s DOWNLOAD_CA_FILE=ca.pem -s ROBOTSTXT_OBEY=false -s RETRY_ENABLED=false"))
}

#[test]
fn older_ciphers_are_spoken_and_their_certificates_are_still_checked() {
    let (root, stranger, key) = (root(), certified().0, KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap());
    let certificate = for_name("localhost").signed_by(&key, &root).unwrap();
    let serve = |ciphers| OddTls::new(&certificate, &key).with_ciphers(ciphers).serve_page();
    for ciphers in ["ECDHE-RSA-AES128-SHA", "AES128-GCM-SHA256"] {
        let url = serve(ciphers);
        crawl_trusting(&root.pem(), &url).ok().titled(&["secure"]);
        crawl_trusting(&stranger, &url).exits(1).logs("DOWNLOAD_CA_FILE");
        crawl_trusting(&root.pem(), &url.replace("//", "//other.")).exits(1).logs("not valid for name");
    }
    let run = crawl_trusting(&root.pem(), &serve("NULL-SHA256:@SECLEVEL=0")).exits(1).counts("failed/tls", 1);
    assert!(!run.log.contains("DOWNLOAD_CA_FILE"), "{}", run.log);
}

#[test]
fn a_self_signed_certificate_is_believed_if_it_is_trusted_current_and_for_the_name() {
    let serve = |params| {
        let key = KeyPair::generate().unwrap();
        let certificate = as_authority(params, "itself").self_signed(&key).unwrap();
        (certificate.pem(), OddTls::new(&certificate, &key).serve_page())
    };
    let (pem, url) = serve(for_name("localhost"));
    crawl_trusting(&pem, &url).ok().titled(&["secure"]);
    crawl_trusting(&serve(for_name("localhost")).0, &url).exits(1).logs("UnknownIssuer");
    let (pem, url) = serve(for_name("other.localhost"));
    crawl_trusting(&pem, &url).exits(1).logs("not valid for name");
    let mut expired = for_name("localhost");
    expired.not_after = date_time_ymd(2001, 1, 1);
    let (pem, url) = serve(expired);
    crawl_trusting(&pem, &url).exits(1).logs("Expired");
}

/// Adds the extension that says where the issuer's certificate is.
fn issuer_at(mut params: CertificateParams, url: &str) -> CertificateParams {
    let der = |tag: u8, content: &[u8]| [&[tag, content.len() as u8], content].concat();
    let place = [der(0x06, b"\x2B\x06\x01\x05\x05\x07\x30\x02"), der(0x86, url.as_bytes())].concat();
    let content = der(0x30, &der(0x30, &place));
    params.custom_extensions.push(CustomExtension::from_oid_content(&[1, 3, 6, 1, 5, 5, 7, 1, 1], content));
    params
}

#[test]
fn missing_intermediates_are_fetched_within_the_fence_and_never_trusted_by_themselves() {
    let (files, root, key) = (Site::new(), root(), KeyPair::generate().unwrap());
    let at = |params, path| issuer_at(params, &files.url_on("127.0.0.1", path));
    let issued = |params, by| CertifiedIssuer::signed_by(params, KeyPair::generate().unwrap(), by).unwrap();
    let upper = issued(at(as_authority(Default::default(), "upper"), "/root"), &root);
    let lower = issued(at(as_authority(Default::default(), "lower"), "/moved"), &upper);
    let certificate = at(for_name("localhost"), "/lower").signed_by(&key, &lower).unwrap();
    files
        .raw("/lower", reply(200, &[], lower.der()))
        .raw("/moved", redirect(301, "/upper"))
        .raw("/upper", reply(200, &[], upper.pem()))
        .raw("/root", reply(200, &[], root.der()));
    let url = OddTls::new(&certificate, &key).serve_page();
    let granted = format!("{url} {url}?2 -s ALLOW_PRIVATE_HOSTS=127.0.0.1 -s HTTPAUTH_USER=ann");

    crawl_trusting(&root.pem(), &url).exits(1).logs("private address");
    crawl_trusting(&root.pem(), &format!("{granted} -s ALLOWED_DOMAINS=localhost"))
        .exits(1)
        .logs("outside the domains that you allow");
    assert_eq!(files.count(), 0);
    crawl_trusting(&root.pem(), &granted).ok().titled(&["secure", "secure"]);
    assert_eq!(files.paths(), ["/lower", "/moved", "/upper"]);
    assert!(files.hits().iter().all(|hit| hit.header("authorization").is_none()));
    crawl_trusting(&certified().0, &granted).exits(1).counts("failed/tls", 2);
    assert_eq!(files.hits_on("/root").len(), 1);
}

//! The ways in which a site goes away.

use std::io::Write;
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Refuse,
    Reset,
    Hang,
    CutBody,
    Status(u16),
    RetryAfter(u32),
    /// The application fails behind a server that still has robots.txt.
    Backend,
    Maintenance,
}

impl Fault {
    pub const ALL: [Self; 11] = [
        Self::Refuse,
        Self::Reset,
        Self::Hang,
        Self::CutBody,
        Self::Status(500),
        Self::Status(503),
        Self::Status(429),
        Self::Status(403),
        Self::RetryAfter(1),
        Self::Backend,
        Self::Maintenance,
    ];

    /// Returns whether the request is dealt with.
    fn strike(self, hit: &Hit, stream: &mut TcpStream) -> bool {
        let answer = match self {
            Self::Refuse | Self::Reset => Vec::new(),
            Self::Hang => {
                hang(hit, stream);
                Vec::new()
            }
            Self::CutBody => b"HTTP/1.1 200 OK\r\nContent-Length: 900\r\n\r\n<title>cut".to_vec(),
            Self::Status(code) => status(code),
            Self::RetryAfter(seconds) => reply(429, &[&format!("Retry-After: {seconds}")], ""),
            Self::Backend if hit.path == "/robots.txt" => return false,
            Self::Backend => status(502),
            Self::Maintenance if hit.path == "/maintenance" => page("maintenance", &[]),
            Self::Maintenance => redirect(302, "/maintenance"),
        };
        _ = stream.write_all(&answer);
        true
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Outage {
    /// It begins once this many more requests have been answered well.
    pub after: usize,
    pub fault: Fault,
    pub length: Duration,
}

impl Outage {
    pub fn endless(after: usize, fault: Fault) -> Self {
        Self { after, fault, length: Duration::MAX }
    }
}

/// An outage also lasts for this many requests, so that a busy machine does not make it too short to be told from a broken page.
const LEAST_HITS: usize = 5;

#[derive(Default)]
struct Course {
    coming: Vec<Outage>,
    /// The present one, with its beginning and its hits.
    present: Option<(Outage, Instant, usize)>,
}

/// The outages that a site is going through.
pub struct Outages(Arc<Mutex<Course>>, Site);

impl Outages {
    pub fn of(site: &Site, outages: &[Outage]) -> Self {
        let course = Arc::new(Mutex::new(Course { coming: outages.iter().rev().copied().collect(), present: None }));
        let (shared, own) = (course.clone(), site.clone());
        site.intercept(move |hit, stream| {
            let mut course = shared.lock().unwrap();
            course.present.take_if(|(outage, began, hits)| {
                outage.fault != Fault::Refuse && began.elapsed() > outage.length && *hits >= LEAST_HITS
            });
            if course.present.is_none() {
                let Some(outage) = course.coming.pop_if(|next| next.after == 0) else {
                    course.coming.last_mut().into_iter().for_each(|next| next.after -= 1);
                    return false;
                };
                course.present = Some((outage, Instant::now(), 0));
                if outage.fault == Fault::Refuse {
                    own.refuse_connections();
                    let outages = Self(shared.clone(), own.clone());
                    std::thread::spawn(move || {
                        std::thread::sleep(outage.length);
                        outages.end();
                    });
                }
            }
            let (outage, _, hits) = course.present.as_mut().unwrap();
            *hits += 1;
            let fault = outage.fault;
            drop(course);
            fault.strike(hit, stream)
        });
        Self(course, site.clone())
    }

    pub fn end(&self) {
        let mut course = self.0.lock().unwrap();
        if course.present.take().is_some_and(|(outage, ..)| outage.fault == Fault::Refuse) {
            self.1.listen();
        }
    }

    pub fn have_all_begun(&self) -> bool {
        self.0.lock().unwrap().coming.is_empty()
    }
}

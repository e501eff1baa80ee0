//! A page's lines as hashes, with and without the words that a server can make up for ever.
//!
//! Those words are dates, times, tokens, and whatever echoes the URL. A date is told by its year in any language,
//! and without one only in English.

use foldhash::HashSet;
use url::Url;

use super::hash::stable_hash;
use super::shape::{is_token, url_words, with_joined_uuids};
use crate::model::PageContent;

/// A pager shows the numbers this close to its page's own.
const PAGER_REACH: u64 = 10;
/// A list that is paged by offset ends its page this far after the offset.
const PAGE_SIZES: [u64; 9] = [12, 15, 20, 24, 25, 30, 40, 50, 100];
/// A URL's further numbers are not compared with a page's, which keeps the work linear.
const URL_NUMBERS: usize = 8;
/// This many words before a year can be of its date, as in "Monday the 3rd of March 2031".
const WORDS_BEFORE_YEAR: usize = 5;
/// This many words after a year can be of its date, as in "2031年3月4日".
const WORDS_AFTER_YEAR: usize = 5;
/// Times and tokens on more lines than this are content, as in a timetable, and no stamps of the server's.
const STAMPED_LINES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LineHashes {
    /// The hash of the line with its signs, unless it has a time or a token. Then it is `literal`.
    pub exact: u64,
    /// The hash of the line's words but for times and tokens.
    pub literal: u64,
    /// The hash of the words that cannot be made up, if the line has any.
    pub stable: Option<u64>,
}

pub struct PageLines {
    /// The hash of the title and the main content, less any token that echoes the URL.
    pub main: u64,
    /// The hash of what a copy must have exactly alike.
    pub values: u64,
    /// The hash of all of the content.
    pub whole: u64,
    /// The hash of the main content's lines with times or tokens, if there are many. Otherwise it is 0.
    pub timetable: u64,
    /// The distinct lines, in the order of their hashes.
    pub lines: Vec<LineHashes>,
}

impl PageLines {
    pub fn of(content: &PageContent, url: &Url) -> Self {
        let echo = UrlEcho::of(url);
        let (main, items) = (format!("{}\n{}", content.title, content.text.trim()), &content.item_text);
        let mut surroundings = echo.lines(&content.surroundings);
        surroundings.iter_mut().for_each(|line| line.stable = None);
        let around = surroundings.iter().map(|line| line.exact).fold(0, u64::wrapping_add);
        let mut lines = [echo.lines(&main), echo.lines(items), surroundings].concat();
        // The sort is stable, so a line that is in the main content too keeps its stable words.
        lines.sort_by_key(|line| line.exact);
        lines.dedup_by_key(|line| line.exact);

        let (main, items) = (echo.without_tokens(&main), echo.without_tokens(items));
        let stamped: Vec<_> = main.lines().filter(|line| words(line).into_iter().any(is_volatile)).collect();
        let timetable = if stamped.len() > STAMPED_LINES { stable_hash(&stamped.join("\n")) } else { 0 };
        let (main, values) = (stable_hash(&main), stable_hash(&content.values));
        Self { main, values, whole: stable_hash(&format!("{main} {values} {around} {items}")), timetable, lines }
    }

    /// Returns a hash of the values, and of all in the lines that a server cannot make up.
    pub fn stable(&self) -> u64 {
        self.lines.iter().filter_map(|line| line.stable).fold(self.values, u64::wrapping_add)
    }
}

/// Splits a text into words. A number keeps its inner punctuation, and each ideograph or syllable is a word.
pub fn words(text: &str) -> Vec<&str> {
    let (mut words, mut start) = (Vec::new(), None);
    for (at, c) in text.char_indices() {
        let is_digit = |at: Option<usize>| at.and_then(|at| text.as_bytes().get(at)).is_some_and(u8::is_ascii_digit);
        let is_in_number = matches!(c, '.' | ',' | ':') && is_digit(at.checked_sub(1)) && is_digit(Some(at + 1));
        let stands_alone = c >= '\u{2E80}';
        if is_in_number || c.is_alphanumeric() && !stands_alone {
            start.get_or_insert(at);
            continue;
        }
        words.extend(start.take().map(|start| &text[start..at]));
        if c.is_alphanumeric() {
            words.push(&text[at..at + c.len_utf8()]);
        }
    }
    words.extend(start.map(|start| &text[start..]));
    words
}

/// The words and the numbers of a page's URL.
struct UrlEcho {
    words: HashSet<String>,
    numbers: Vec<u64>,
}

impl UrlEcho {
    fn of(url: &Url) -> Self {
        let words = url_words(url);
        let numbers = words.iter().filter_map(|word| word.parse().ok()).take(URL_NUMBERS).collect();
        Self { words: words.into_iter().collect(), numbers }
    }

    fn has(&self, word: &str) -> bool {
        let is_near = |number: u64| {
            let mut distances = self.numbers.iter().map(|own| own.abs_diff(number));
            distances.any(|distance| distance <= PAGER_REACH || PAGE_SIZES.contains(&distance))
        };
        self.words.contains(word) || word.parse().is_ok_and(is_near)
    }

    fn without_tokens(&self, text: &str) -> String {
        let is_session = |word: &str| is_token(word) && self.words.contains(&word.to_lowercase());
        with_joined_uuids(text)
            .split_inclusive(|c: char| !c.is_alphanumeric())
            .filter(|piece| !is_session(piece.trim_end_matches(|c: char| !c.is_alphanumeric())))
            .collect()
    }

    fn lines(&self, text: &str) -> Vec<LineHashes> {
        with_joined_uuids(text).to_lowercase().lines().filter_map(|line| self.hashes(line)).collect()
    }

    fn hashes(&self, line: &str) -> Option<LineHashes> {
        let words = words(line);
        let mut is_made_up: Vec<_> = words.iter().map(|word| self.has(word) || is_volatile(word)).collect();
        for (at, pair) in words.windows(2).enumerate() {
            let is_named = |name, day: &str| {
                is_date_name(name) && day.starts_with(|c: char| c.is_ascii_digit()) && is_date_part(day)
            };
            let is_named_twice = pair.iter().all(|word| is_date_name(word));
            if is_named(pair[0], pair[1])
                || is_named(pair[1], pair[0])
                || is_named_twice
                || are_days_in_a_row(pair[0], pair[1])
            {
                is_made_up[at..at + 2].fill(true);
            }
        }
        for year in (0..words.len()).filter(|&at| is_year(words[at])) {
            // Of the words that are not numbers, a date has a month and a weekday.
            let mut names = 0;
            let before = (0..year).rev().take(WORDS_BEFORE_YEAR).take_while(|&at| {
                names += usize::from(!is_date_part(words[at]));
                names <= 2 && (is_date_part(words[at]) || words[at].chars().all(char::is_alphabetic))
            });
            let after = (year + 1..words.len()).take(WORDS_AFTER_YEAR).take_while(|&at| is_date_part(words[at]));
            before.chain([year]).chain(after).for_each(|at| is_made_up[at] = true);
        }
        let stable: Vec<_> =
            words.iter().zip(is_made_up).filter(|(_, is_made_up)| !is_made_up).map(|(word, _)| *word).collect();
        let hash = |words: &[&str]| (!words.is_empty()).then(|| stable_hash(&words.join(" ")));
        let literal: Vec<_> = words.iter().copied().filter(|word| !is_volatile(word)).collect();
        let (is_stamped, literal) = (literal.len() < words.len(), hash(&literal)?);
        let exact = if is_stamped { literal } else { stable_hash(line.trim()) };
        Some(LineHashes { exact, literal, stable: hash(&stable) })
    }
}

/// Returns whether a word is the English name of a month or a weekday, or the usual short form of one.
fn is_date_name(word: &str) -> bool {
    const NAMES: &str = "january february march april may june july august september october november december \
        monday tuesday wednesday thursday friday saturday sunday week";
    (3..=9).contains(&word.len()) && NAMES.split(' ').any(|name| name == word || name[..3] == *word)
}

/// Returns whether two words may be neighbours in a month's grid.
fn are_days_in_a_row(first: &str, second: &str) -> bool {
    first.parse::<u8>().is_ok_and(|day| day < 31 && second.parse() == Ok(day + 1))
}

fn is_year(word: &str) -> bool {
    word.len() == 4 && word.parse().is_ok_and(|year: u32| (1700..2400).contains(&year))
}

/// Returns whether a word can be a day, a month or a week in figures, or a short word between those.
fn is_date_part(word: &str) -> bool {
    let suffix = word.trim_start_matches(|c: char| c.is_ascii_digit());
    word.len() - suffix.len() <= 2 && suffix.chars().count() <= 2 && suffix.chars().all(char::is_alphabetic)
}

/// Returns whether a word is a time, a date with dots, a measured duration, a Unix time or a token.
fn is_volatile(word: &str) -> bool {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let is_date = word.split('.').count() == 3 && word.rsplit('.').next().is_some_and(is_year);
    let is_duration = word.strip_prefix("0.").is_some_and(|fraction| fraction.len() > 2);
    let whole = word.split('.').next().unwrap_or_default();
    let is_unix_time = matches!(whole.len(), 10 | 13) && whole.starts_with('1') && is_digits(whole);
    word.contains(':') || is_date || is_duration || is_unix_time || is_token(word)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn stable(url: &str, text: &str) -> Vec<u64> {
        let content = PageContent { text: text.into(), ..PageContent::default() };
        let url = Url::parse("http://a.example/").unwrap().join(url).unwrap();
        let mut hashes: Vec<_> = PageLines::of(&content, &url).lines.iter().filter_map(|line| line.stable).collect();
        hashes.sort_unstable();
        hashes
    }

    #[test]
    fn dates_times_tokens_and_echoes_of_the_url_are_not_content() {
        for (one, other) in [
            (("?m=500", "Nothing on Monday, 3 March 2031"), ("?m=900", "Nothing on Friday, 21 June 2140")),
            (("?m=500", "Termine am 03.03.2031, 10:15"), ("?m=900", "Termine am 21.06.2140, 23:59")),
            (("?m=500", "2031年3月4日の予定"), ("?m=900", "2140年11月21日の予定")),
            (
                ("?a", "Trace 0e4f3a52-77c1-4b0a-9d55-1c2f6a7b8c9d"),
                ("?b", "Trace 5b1d9c00-1234-4eee-8f01-aa2f6a7b8c11"),
            ),
            (("?d=500", "Monday, March 3: free\n6 7 8 9"), ("?d=900", "Fri, Jun 21st: free\n27 28")),
            (("?start=40", "Rows 41 to 60"), ("?start=900", "Rows 901 to 920")),
            (("/s/copper", "No hit for Copper in 0.0123 s"), ("/s/%C3%A9tain", "No hit for étain in 0.4071 s")),
        ]
        .map(|(one, other)| (stable(one.0, one.1), stable(other.0, other.1)))
        {
            assert!(one == other && !one.is_empty());
        }
    }

    #[test]
    fn a_price_or_a_part_number_is_content() {
        assert_ne!(stable("/item/2001", "Item 2001 4.50"), stable("/item/2002", "Item 2002 4.75"));
        assert_ne!(stable("/item/1", "Part AB7731"), stable("/item/2", "Part AB7732"));
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn words_keep_every_letter_and_digit_in_order(text in "[a-c1-3 .,:é年\n-]{0,40}") {
            let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
            prop_assert_eq!(letters(&words(&text).concat()), letters(&text));
        }
    }
}

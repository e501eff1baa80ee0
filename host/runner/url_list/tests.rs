use proptest::prelude::*;

use super::UrlListFormat::{Csv, Text};
use super::*;

fn read(text: impl AsRef<[u8]>, format: UrlListFormat) -> Result<Vec<String>, String> {
    let urls = read_url_list(text.as_ref(), format).map_err(|error| format!("{error:#}"))?;
    Ok(urls.into_iter().map(String::from).collect())
}

#[test]
fn a_list_as_a_spreadsheet_saves_it_gives_its_urls() {
    let both = Ok(vec!["https://a.example/".to_owned(), "https://b.example/1,2".to_owned()]);
    for text in [
        "URL\nhttps://a.example/\nhttps://b.example/1,2",
        "\u{FEFF}\"name\",\"url\"\r\n\"A, \"\"Inc\"\"\",\"https://a.example/\"\r\n\"two\nlines\",\"https://b.example/1,2\"\r\n",
        "Shops;;\n;;\nurl;price, net;mail\nhttps://a.example/;1,50;a@a.example\n;2;\nhttps://b.example/1,2;2.5;",
        "sep=;\n#;site\n#1;a.example\n#2;b.example/1,2\n# 3;c.example",
        "https://a.example/\tgood, cheap\rhttps://b.example/1,2\tfar, dear",
        "tag,url\n#N/A,https://a.example/\n# old,https://c.example/\n#sale,\"https://b.example/1,2\"",
        "Made by,Ann\nname,url\nX,\nY,\nA,https://a.example/\nB,\"https://b.example/1,2\"",
        "A, https://a.example/\nB, \"https://b.example/1,2\"",
    ] {
        assert_eq!([read(text, Csv), read(text, Text)], [both.clone(), both.clone()], "{text:?}");
    }
    assert_eq!(read("https://a.example/,A\n\"https://b.example/1,2\",B", Csv), both);
    assert_eq!(read("url,note\nhttps://a.example/\n\"https://b.example/1,2\",x", Csv), both);
    assert_eq!(read(b"url;name\na.example;Caf\xE9\nb.example/1,2;", Csv), both);
}

#[test]
fn what_could_be_read_in_two_ways_is_refused_with_its_line() {
    for (text, format, cause) in [
        ("\nhttp://a/\nurl", Text, "line 3: it is not a URL"),
        ("http:/a/\nhttp://a/", Text, "line 1: it is not a URL"),
        ("http://a/\r\n\r\nhttp://a/b\tnote", Text, "line 3: it has more than a URL"),
        ("http://a/\nhttp://a/b,note", Csv, "line 2: it seems to have several columns"),
        ("Shops\nhttp://a/,A\nhttp://b/,B", Csv, "line 2: it seems to have several columns"),
        ("http://a/b;;", Text, "line 1: it seems to have several columns"),
        ("http://u:secret@[/", Text, "line 1: the URL is not valid: invalid IPv6 address"),
        ("# none\n,,\n", Text, "it holds no URL"),
        ("name,url\nA,none", Csv, "it holds no URL"),
        ("name,url\nA,http://a/1,2", Csv, "line 2 has more cells"),
        ("name,url\nA,http://a/\nTotal,1", Csv, "line 3, column \"url\": it is not a URL"),
        ("url,note\nhttp://a/,\nhttp://b/,\"open\nhttp://c/,", Csv, "line 3 of the CSV opens a quote"),
        ("page,,logo\nhttp://a/,b.example,http://a/l", Csv, "the columns \"page\", 2, \"logo\" hold URLs"),
        ("name,url\nA,n/a\nB,TBD\nC,http://a/", Csv, "line 2, column \"url\": it is not a URL"),
        ("intranet/a\nhttp://a/", Text, "line 1: it is not a URL"),
        ("PK\u{3}\u{4}", Text, "it is a workbook"),
    ] {
        let error = read(text, format).expect_err(text);
        assert!(error.starts_with(cause), "{text:?}: {error}");
    }
    assert!(read(b"http://a/caf\xE9", Text).unwrap_err().starts_with("line 1: it is not UTF-8"));
}

#[test]
fn a_column_is_chosen_by_its_heading_or_its_number() {
    let read = |text: &str, column| read_url_column(text.as_bytes(), column).map(|urls| urls[0].path().to_owned()).ok();
    let chosen = ["page", "LOGO", "2", "0", "3", "site"].map(|column| read("Page,Logo\nhttp://a/p,http://a/l", column));
    assert_eq!(chosen.each_ref().map(Option::as_deref), [Some("/p"), Some("/l"), Some("/l"), None, None, None]);
    let late = format!("name,url\n{}B,http://a/p", "A,\n".repeat(30));
    assert_eq!(read(&late, "url").as_deref(), Some("/p"));
    let chosen = ["url", "1", "2"].map(|column| read("URL\nhttp://a/p", column));
    assert_eq!(chosen.each_ref().map(Option::as_deref), [Some("/p"), Some("/p"), None]);
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn line_ends_padding_and_empty_rows_change_nothing(rows in prop::collection::vec(("http://a/[a,;#]{0,4}b", "\"?", " ?(\r|\n|\r\n)(( |,,|# c)?\r?\n){0,2}"), 1..5)) {
        let text: String = rows.iter().map(|(url, quote, end)| format!("{quote}{url}{quote}{end}")).collect();
        prop_assert_eq!(read(text, Text), Ok(rows.into_iter().map(|(url, ..)| url).collect()));
    }

    #[test]
    fn a_table_with_a_heading_gives_the_urls_that_were_written(
        rows in prop::collection::vec(("http://a/[a,;|]{0,3}b", "[aé ,;|\"\n1]{0,6}"), 1..5),
        separator in prop::sample::select(b",;\t".to_vec()),
        turn in 0..2_usize,
    ) {
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        for mut cells in std::iter::once(["url", "note"]).chain(rows.iter().map(|(url, note)| [&**url, note])) {
            cells.rotate_left(turn);
            writer.write_record(cells).unwrap();
        }
        prop_assert_eq!(read(writer.into_inner().unwrap(), Csv), Ok(rows.into_iter().map(|(url, _)| url).collect()));
    }
}

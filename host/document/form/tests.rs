use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

/// Returns the request's URL, and its body if it has one.
fn sent(markup: &str, given: &[(&str, &str)], choices: Value) -> Result<String, Error> {
    let (page, budget, queries) = (Page::of(markup), Budget::ample(), Queries::default());
    let tree = page.tree(&budget)?;
    let hit = queries.css("[name=a]", &Default::default(), tree, Hit::DOCUMENT, &budget)?[0];
    let given = given
        .iter()
        .map(|(name, value)| FormField { name: (*name).into(), value: FormContent::Text((*value).into()) })
        .collect();
    let FormSubmission { url, body } =
        submit(&page, tree, hit, given, &serde_json::from_value(choices).unwrap(), &queries, &budget)?;
    Ok(url.as_str().replace("http://a.example", "")
        + &body.map(|(_, body)| format!(" {}", String::from_utf8_lossy(&body))).unwrap_or_default())
}

fn query(controls: &str) -> String {
    sent(&format!("<meta charset=utf-8><form><input name=a>{controls}"), &[], json!({}))
        .unwrap()
        .replace("/dir/page?a=", "")
}

#[test]
fn each_control_sends_what_a_browser_would() {
    for (controls, expected) in [
        (
            "<input type=CHECKBOX name=c checked><input type=checkbox name=d><input type=reset name=r><input value=x>",
            "&c=on",
        ),
        (
            "<input type=radio name=r value=1 checked><input type=radio name=r value=2 checked><input type=radio name=r value=3>",
            "&r=2",
        ),
        (
            "<select name=s><option disabled>no<option> New\n York <option>no</select><select name=t></select>",
            "&s=New+York",
        ),
        ("<select name=s><option selected disabled>no<option>no</select><select name=t size=2><option>no</select>", ""),
        (
            "<select name=s multiple><option selected value=''>x<optgroup disabled><option selected>no</optgroup><option selected>2</select>",
            "&s=&s=2",
        ),
        (
            "<textarea name=t>\none\ntwo</textarea><input name=i value='a\nb'><input type=hidden name=_charset_>",
            "&t=one%0D%0Atwo&i=ab&_charset_=UTF-8",
        ),
        (
            "<fieldset disabled><legend><input name=l></legend><input name=no></fieldset><template><input name=no></template>",
            "&l=",
        ),
        (
            "<button name=no type=button></button><button name=no disabled></button><input type=image name=go><button name=no></button>",
            "&go.x=0&go.y=0",
        ),
        ("<input type=file name=f><input type=range name=r max=10>", "&f=&r=5"),
    ] {
        assert_eq!(query(controls), expected, "{controls}");
    }
}

#[test]
fn a_control_belongs_to_the_form_that_a_browser_gives_it() {
    assert_eq!(query("<form action=/no><input name=b><input name=no form=other></form><input name=no>"), "&b=");
    let misnested = "<input name=early form=f><table><form id=f action=to><tr><td><b><p></b><input name=a></td></tr></form></table><input name=no>";
    assert_eq!(sent(misnested, &[], json!({})).unwrap(), "/dir/to?early=&a=");
    assert_eq!(sent("<div><form></div><input name=a></form>", &[], json!({})).unwrap(), "/dir/page?a=");
    assert!(sent("<input name=a>", &[], json!({})).is_err());
}

#[test]
fn the_spider_types_leaves_out_and_clicks() {
    let form = "<base href=/base/><form method=POST><input name=a value=1><input name=b><input name=a><input name=c>\
        <button name=do value=1></button><button name=do value=2 formaction=other formmethod=get></button>";
    let given = [("new", "x"), ("a", "é東"), ("a", "2")];
    assert_eq!(
        sent(form, &given, json!({"without": ["b"]})).unwrap(),
        "/dir/page?old a=%E9%26%2326481%3B&a=2&c=&do=1&new=x"
    );
    assert_eq!(
        sent(form, &[], json!({"click": "[value='2']", "without": ["a", "b", "c"]})).unwrap(),
        "/base/other?do=2"
    );
    assert_eq!(sent(form, &[], json!({"click": "", "without": ["a", "b"]})).unwrap(), "/dir/page?old c=");
    assert!(sent(form, &[], json!({"click": "input"})).is_err());
}

#[test]
fn multipart_keeps_a_name_from_breaking_out() {
    let form =
        "<form method=post enctype=Multipart/Form-Data accept-charset='x utf-8'><input name=a><input type=file name=f>";
    let body = sent(form, &[("a", "é"), ("q\"\n", "")], json!({})).unwrap();
    let parts: Vec<_> = body.split(&body["/dir/page?old ".len()..][..43]).skip(1).collect();
    let head = "\r\nContent-Disposition: form-data; name=";
    let file = format!("{head}\"f\"; filename=\"\"\r\nContent-Type: application/octet-stream\r\n\r\n\r\n");
    assert_eq!(
        parts,
        [&format!("{head}\"a\"\r\n\r\né\r\n"), &file, &format!("{head}\"q%22%0A\"\r\n\r\n\r\n"), "--\r\n"]
    );
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn a_value_arrives_whole_wherever_the_markup_puts_it(before in "(<table>|<tr>|<td>|<div>|</div>|<b>|</b>|<p>){0,8}", value in "[ -~é]{0,8}") {
        let page = format!("<meta charset=utf-8><div><b><form>{before}<input type=hidden name=a value=\"{}\">", htmlize::escape_attribute(&value));
        let url = sent(&page, &[], json!({})).unwrap();
        prop_assert_eq!(url::form_urlencoded::parse(&url.as_bytes()["/dir/page?".len()..]).collect::<Vec<_>>(), [("a".into(), value.into())]);
    }
}

//! This module implements the `bulk` interface: work that an interpreter would do slowly, a piece at a time.

use std::borrow::Cow;

use serde::Serialize;
use wasmtime::Result;

use super::wit::bulk::{Host, QueryLanguage};
use super::wit::document::Node;
use crate::document::{Error, Found, Hit, HitKind, NodeRef, Selector, ValueKind, steps_for};
use crate::plugin::call::CallState;

/// The plugin may never use the later answers, so they end after this many bytes or steps.
const MAX_BYTES: usize = 64 << 10;
const MAX_STEPS: u64 = 1 << 17;

#[derive(Serialize)]
#[serde(untagged)]
enum RowAnswer<'a> {
    Text(Cow<'a, str>),
    Texts(Vec<Cow<'a, str>>),
    Nodes(Vec<Node>),
    Other,
}

impl CallState {
    fn row_answer<'a>(&self, row: Node, scope: NodeRef<'a>, found: Found) -> Result<RowAnswer<'a>, Error> {
        let hits = match found {
            Found::Value(ValueKind::String, text) if text.len() <= MAX_BYTES => {
                return Ok(RowAnswer::Text(text.into()));
            }
            Found::Hits(hits) if hits.len() <= MAX_BYTES / size_of::<Node>() => hits,
            Found::Value(..) | Found::Hits(_) => return Ok(RowAnswer::Other),
        };
        let is_text = |&hit: &Hit| matches!(scope.at(hit).kind(), HitKind::Text | HitKind::Attribute);
        if !hits.iter().any(is_text) {
            return Ok(RowAnswer::Nodes(hits.into_iter().map(|hit| self.documents.number_beside(row, hit)).collect()));
        } else if !hits.iter().all(is_text) {
            return Ok(RowAnswer::Other);
        }
        let (mut texts, mut bytes) = (Vec::with_capacity(hits.len()), 0);
        for hit in hits {
            let text = self.extractor.value(scope.at(hit))?;
            self.extractor.budget.work(1 + steps_for(text.len()))?;
            bytes += text.len();
            if bytes > MAX_BYTES {
                return Ok(RowAnswer::Other);
            }
            texts.push(text);
        }
        Ok(if texts.len() == 1 { RowAnswer::Text(texts.remove(0)) } else { RowAnswer::Texts(texts) })
    }
}

impl Host for CallState {
    fn select_each(
        &mut self,
        rows: Vec<Node>,
        language: QueryLanguage,
        query: String,
        bindings: String,
    ) -> Result<String> {
        let (mut json, _limit) = (b"[".to_vec(), self.extractor.budget.limit_steps(MAX_STEPS));
        let Ok(bindings) = self.bindings(&bindings) else { return Ok("[]".into()) };
        for row in rows {
            let Selector::Node(scope) = self.locate(row)? else { break };
            let found = match language {
                QueryLanguage::Css => self.extractor.css_with(scope, &query, bindings.as_ref()).map(Found::Hits),
                QueryLanguage::Xpath => self.extractor.xpath(scope, &query, bindings.as_ref()),
            };
            // If the plugin ever comes to the row, it asks again, with the whole budget, and meets any fault itself.
            let Ok(answer) = found.and_then(|found| self.row_answer(row, scope, found)) else { break };
            json.extend((json.len() > 1).then_some(b','));
            serde_json::to_writer(&mut json, &answer)?;
            if json.len() > MAX_BYTES {
                break;
            }
        }
        json.push(b']');
        Ok(String::from_utf8(json)?)
    }

    fn has_long_number(&mut self, text: String) -> Result<bool> {
        const DIGITS: usize = 16;
        self.extractor.budget.work(steps_for(text.len()))?;
        // Every run of that many digits covers one of these places.
        let (bytes, is_digit) = (text.as_bytes(), |byte: &&u8| byte.is_ascii_digit());
        Ok((0..bytes.len()).step_by(DIGITS).filter(|&at| bytes[at].is_ascii_digit()).any(|at| {
            bytes[..at].iter().rev().take_while(is_digit).count() + bytes[at..].iter().take_while(is_digit).count()
                >= DIGITS
        }))
    }
}

//! This module turns a page's bytes into a document, and extracts all that can be asked of it.
//!
//! Other modules hold a [`Page`] and query it through an [`Extractor`]. Only this module knows how
//! markup is parsed. It does no I/O, and every operation whose cost a page or a spider can choose
//! draws on a [`Budget`].

mod arena;
mod article;
mod budget;
mod content;
mod css;
mod data;
mod edit;
mod encoding;
mod error;
mod extractor;
mod form;
mod grid;
#[cfg(test)]
mod growth;
mod html;
mod links;
mod lxml;
mod markdown;
mod names;
mod omissions;
mod page;
mod pattern;
mod queries;
mod refresh;
mod search;
mod selector;
mod serialize;
mod shell;
mod tokenizer;
mod tree;
mod visible;
mod xml;
mod xpath;

pub use article::{Article, ContentScope, PageArticle};
pub use budget::{Budget, Spent, steps_for};
pub use content::training::ContentTrainer;
pub use data::csv::{CsvLayout, CsvRows, SKIPPED as CSV_ROW_SKIPPED};
pub use data::marshal::JsonStyle;
pub use data::price::{DecimalMark, Price};
pub use data::sitemap::SitemapEntry;
pub use error::Error;
pub use extractor::Extractor;
pub use form::{Enctype, FormChoices, FormContent, FormField, FormSubmission, encode as encode_form};
pub use links::{Rule, is_file};
pub use lxml::{HitKind, LxmlElement, MarkupMethod};
pub use page::{MarkupLanguage, Page, decode_body, html_outline};
pub use pattern::check_pattern;
use queries::Queries;
pub use queries::{Found, ValueKind};
pub use refresh::soonest as soonest_refresh;
pub use selector::{NodeRef, Selector};
pub use shell::{is_empty_shell, is_still_shell, is_unfilled};
pub use tree::{Hit, Tree};
pub use xpath::Bindings;

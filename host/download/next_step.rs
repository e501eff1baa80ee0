//! Foretelling what will become of a try, for middlewares that stand behind retry and redirect.

use super::redirect;
use super::retry::{self, RetryDecision, Tries};
use crate::model::{Failure, Request, Response};
use crate::settings::Settings;

/// The step that follows a try, if no middleware acts on its result.
#[derive(Clone, Copy, Default)]
pub enum NextStep {
    /// The spider gets the result, unless the host's health calls for one more try.
    #[default]
    Deliver,
    Retry,
    Redirect,
    Refresh,
}

impl NextStep {
    pub fn after(request: &Request, result: &Result<Response, Failure>, settings: &Settings) -> Self {
        if let RetryDecision::Again(_) = retry::judge(request, result, Tries::Usual, settings) {
            return Self::Retry;
        }
        match result {
            Ok(response) if redirect::is_followed(response, settings) => Self::Redirect,
            Ok(response) if redirect::next(request, response, settings).is_some_and(|hop| !hop.keeps_page) => {
                Self::Refresh
            }
            Ok(_) | Err(_) => Self::Deliver,
        }
    }
}

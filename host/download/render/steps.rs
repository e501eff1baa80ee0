//! Takes a page through its request's steps. After each step that acts, the page is waited for as it was at first.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use super::page::{Evaluation, LOOK_EVERY, PageLoad};
use crate::model::{Cause, Failure, KeyStroke, Rendering, Seconds, Step};

/// Each round of scrolling begins this many windows above the end. If it brings nothing, the next begins further up, as
/// what loads more may lie above a long footer. After the last, the page has ended.
const WINDOWS_BACK: [u32; 2] = [2, 12];
/// A button that is disabled or hidden after a click has this long to come back.
const COMEBACK: Duration = Duration::from_millis(500);
/// A picture of a whole page ends at this height, in CSS pixels.
const MAX_PICTURE_HEIGHT: f64 = 16_384.0;

/// What a function of `scripts/steps.js` says of an element.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum ElementAnswer {
    Done,
    /// The element's middle is at this point of the window.
    At([f64; 2]),
    /// The element has the focus, and its text is selected.
    Focused,
    Lacks(String),
}

fn failed(why: impl std::fmt::Display) -> Failure {
    Failure::new(Cause::Step, why)
}

/// Returns the failure of a step, which names it.
pub fn named(index: usize, step: &Step, why: &str) -> Failure {
    failed(format_args!("step {}, {step}: {why}", index + 1))
}

impl PageLoad<'_> {
    /// Performs every step, and returns what they have gathered.
    pub(super) async fn perform_steps(&self) -> Result<Rendering, Failure> {
        let mut gathered = Rendering::default();
        for (index, step) in self.first.request.options.steps.iter().enumerate() {
            if !matches!(step, Step::WaitFor { .. } | Step::Wait { .. }) {
                self.settle().await?;
            }
            self.note(|traffic| traffic.step = Some(index));
            timeout_at(self.last_moment, self.perform(step, &mut gathered)).await.unwrap_or_else(|_| {
                let is_endless = matches!(step, Step::ScrollToEnd { .. } | Step::ClickUntilGone { .. });
                let cure = if is_endless { "; if the page has no end, give the step a limit" } else { "" };
                Err(failed(format_args!("it did not end within DOWNLOAD_TIMEOUT{cure}")))
            })?;
        }
        Ok(gathered)
    }

    async fn perform(&self, step: &Step, gathered: &mut Rendering) -> Result<(), Failure> {
        match step {
            Step::WaitFor { selector, state, timeout } => {
                self.until_ready("waitFor", json!([selector, state]), *timeout).await.map(drop)
            }
            Step::Wait { seconds } => {
                sleep(seconds.0).await;
                Ok(())
            }
            Step::Click { selector, timeout } => {
                self.begin_to_act().await?;
                self.click(self.until_ready("click", json!([selector]), *timeout).await?).await
            }
            Step::Hover { selector, timeout } => {
                self.begin_to_act().await?;
                self.mouse(&self.until_ready("hover", json!([selector]), *timeout).await?, &["mouseMoved"]).await
            }
            Step::Fill { selector, value, timeout } => {
                self.begin_to_act().await?;
                match self.until_ready("fill", json!([selector, value]), *timeout).await? {
                    ElementAnswer::Focused => self.input("Input.insertText", json!({ "text": value })).await,
                    ElementAnswer::Done | ElementAnswer::At(_) | ElementAnswer::Lacks(_) => Ok(()),
                }
            }
            Step::Press { key, selector, timeout } => {
                self.begin_to_act().await?;
                if let Some(selector) = selector {
                    self.until_ready("focus", json!([selector]), *timeout).await?;
                }
                self.press(key).await
            }
            Step::ScrollToEnd { limit } => self.scroll_to_end(limit.unwrap_or(u32::MAX)).await,
            Step::ClickUntilGone { selector, limit } => {
                self.click_until_gone(selector, limit.unwrap_or(u32::MAX)).await
            }
            Step::Run { script } => {
                self.begin_to_act().await?;
                let json = self.in_page::<String>("run", json!([script])).await?.unwrap_or_else(|| "null".into());
                gathered.results.push(RawValue::from_string(json).map_err(failed)?);
                self.check_size(gathered)
            }
            Step::Screenshot { full_page } => {
                let whole = if *full_page { Some(self.page_area().await?) } else { None };
                gathered.screenshots.push(self.screenshot(whole).await?.into());
                self.check_size(gathered)
            }
        }
    }

    fn check_size(&self, Rendering { results, screenshots, .. }: &Rendering) -> Result<(), Failure> {
        let sizes = results.iter().map(|json| json.get().len()).chain(screenshots.iter().map(|picture| picture.len()));
        let fits = sizes.sum::<usize>() <= self.fetcher.crawler.settings.download_maxsize.0;
        fits.then_some(()).ok_or_else(|| failed("the steps' results are larger than DOWNLOAD_MAXSIZE"))
    }

    /// Notes that the page is about to be acted on, so that what it repeats is not taken for polling.
    async fn begin_to_act(&self) -> Result<(), Failure> {
        self.note(|traffic| {
            (traffic.has_acted, traffic.navigations) = (true, 0);
            traffic.activity.forget_repeats();
        });
        self.ask("acted()").await
    }

    /// Calls a function of `scripts/steps.js`. There is no value if the document was replaced meanwhile.
    async fn in_page<T: DeserializeOwned>(&self, function: &str, arguments: Value) -> Result<Option<T>, Failure> {
        match self
            .evaluate(&format!(
                "({}).{function}(...{arguments})",
                include_str!("scripts/steps.js").trim_end().trim_end_matches(';')
            ))
            .await?
        {
            Evaluation::Value(value) => Ok(Some(value)),
            Evaluation::Threw(error) => Err(failed(error)),
            Evaluation::Navigated => Ok(None),
        }
    }

    /// Calls a function on an element until that lacks nothing, or the time is up.
    async fn keep_trying(&self, function: &str, arguments: Value, time: Duration) -> Result<ElementAnswer, Failure> {
        let end = self.last_moment.min(Instant::now() + time + LOOK_EVERY) - LOOK_EVERY;
        loop {
            match self.answered(self.in_page(function, arguments.clone())).await?? {
                Some(ElementAnswer::Lacks(_)) if Instant::now() + LOOK_EVERY < end => {}
                None => {}
                Some(answer) => return Ok(answer),
            }
            sleep(LOOK_EVERY).await;
        }
    }

    async fn until_ready(
        &self,
        function: &str,
        arguments: Value,
        timeout: Option<Seconds>,
    ) -> Result<ElementAnswer, Failure> {
        let began = Instant::now();
        match self.keep_trying(function, arguments, timeout.map_or(self.max_wait(), |Seconds(time)| time)).await? {
            ElementAnswer::Lacks(what) => {
                Err(failed(format_args!("after {:.0} s, {what}", began.elapsed().as_secs_f64())))
            }
            answer @ (ElementAnswer::Done | ElementAnswer::At(_) | ElementAnswer::Focused) => Ok(answer),
        }
    }

    async fn input(&self, method: &str, event: Value) -> Result<(), Failure> {
        self.answered(self.session.call::<IgnoredAny>(method, event)).await??;
        Ok(())
    }

    async fn mouse(&self, element: &ElementAnswer, events: &[&str]) -> Result<(), Failure> {
        let ElementAnswer::At([x, y]) = element else { return Ok(()) };
        for &event in events {
            let button = if event == "mouseMoved" { "none" } else { "left" };
            self.input(
                "Input.dispatchMouseEvent",
                json!({ "type": event, "x": x, "y": y, "button": button, "clickCount": 1 }),
            )
            .await?;
        }
        Ok(())
    }

    async fn click(&self, element: ElementAnswer) -> Result<(), Failure> {
        self.mouse(&element, &["mouseMoved", "mousePressed", "mouseReleased"]).await
    }

    async fn press(&self, KeyStroke { modifiers, key, code, key_code, text, .. }: &KeyStroke) -> Result<(), Failure> {
        for (event, text) in [("keyDown", text.as_str()), ("keyUp", "")] {
            let event = json!({
                "type": event, "modifiers": modifiers, "key": key, "code": code, "windowsVirtualKeyCode": key_code, "text": text,
            });
            self.input("Input.dispatchKeyEvent", event).await?;
        }
        Ok(())
    }

    async fn scroll_to_end(&self, limit: u32) -> Result<(), Failure> {
        let extent = async || self.in_page::<f64>("extent", json!([])).await;
        let (mut most, mut loads, mut idle_rounds) = (extent().await?, 0, 0);
        while loads < limit
            && let Some(windows) = WINDOWS_BACK.get(idle_rounds)
        {
            self.begin_to_act().await?;
            self.in_page::<()>("scroll", json!([windows])).await?;
            self.settle().await?;
            let now = extent().await?;
            (loads, idle_rounds) = if now > most { (loads + 1, 0) } else { (loads, idle_rounds + 1) };
            most = if now > most { now } else { most };
        }
        Ok(())
    }

    async fn click_until_gone(&self, selector: &str, limit: u32) -> Result<(), Failure> {
        for _ in 0..limit {
            self.begin_to_act().await?;
            match self.keep_trying("click", json!([selector]), COMEBACK).await? {
                ElementAnswer::Lacks(_) => break,
                element @ (ElementAnswer::Done | ElementAnswer::At(_) | ElementAnswer::Focused) => {
                    self.click(element).await?
                }
            }
            self.settle().await?;
        }
        Ok(())
    }

    /// Returns the area of the whole page, as the protocol's `clip`.
    async fn page_area(&self) -> Result<Value, Failure> {
        let metrics: Value = self.session.call("Page.getLayoutMetrics", json!({})).await?;
        let size = |name| metrics["cssContentSize"][name].as_f64().unwrap_or(1.0).clamp(1.0, MAX_PICTURE_HEIGHT);
        Ok(json!({ "x": 0, "y": 0, "width": size("width"), "height": size("height"), "scale": 1 }))
    }

    async fn screenshot(&self, area: Option<Value>) -> Result<Vec<u8>, Failure> {
        #[derive(Deserialize)]
        struct Captured {
            data: String,
        }
        let parameters = area.map_or(json!({}), |clip| json!({ "clip": clip, "captureBeyondViewport": true }));
        let Captured { data } = self.session.call("Page.captureScreenshot", parameters).await?;
        BASE64_STANDARD.decode(data).map_err(failed)
    }
}

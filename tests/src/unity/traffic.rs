//! What a fake server was asked, and the faults that it is to show.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

/// What happens to a request in place of the usual.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "a test holds a handful")]
pub enum Fault {
    /// It has no effect, and gets this reply.
    Reply(ResponseTemplate),
    /// It takes effect, and a gateway's time-out comes back.
    LoseReply,
    /// It takes effect, and its reply comes this much later.
    Delay(Duration),
    /// A gateway's time-out comes back, and it takes effect just before the next request like it.
    ArriveLate,
}

impl Fault {
    /// Databricks' throttle, with no wait asked for.
    pub fn throttle() -> Self {
        let reply = refusal(429, "REQUEST_LIMIT_EXCEEDED", "Too many requests.");
        Self::Reply(reply.insert_header("retry-after", "0"))
    }

    /// A bare status.
    pub fn status(status: u16) -> Self {
        Self::Reply(ResponseTemplate::new(status))
    }
}

/// An error in the Delta API's shape if `code` is one of its exceptions, and else in the classic one.
pub fn refusal(status: u16, code: &str, message: &str) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(if code.ends_with("Exception") {
        json!({ "error": { "type": code, "code": status, "message": message, "stack": null } })
    } else {
        json!({ "error_code": code, "message": message })
    })
}

/// One server's requests, each as `METHOD /path?query {json}`.
///
/// A pattern is words, and matches a request that holds them all: `POST add-commit`.
#[derive(Clone, Default)]
pub struct Traffic(Arc<Mutex<Record>>);

#[derive(Default)]
struct Record {
    seen: Vec<String>,
    /// Each with its pattern and the times that it has left.
    faults: Vec<(String, usize, Fault)>,
    late: Option<(String, Request)>,
}

impl Traffic {
    /// Gives the next `times` requests that match this fault, after any that were injected earlier.
    pub fn inject(&self, pattern: &str, times: usize, fault: Fault) {
        self.0.lock().unwrap().faults.push((pattern.into(), times, fault));
    }

    /// Forgets the faults that are left, and the requests so far.
    pub fn reset(&self) {
        *self.0.lock().unwrap() = Record::default();
    }

    /// The requests that match, in order.
    pub fn seen(&self, pattern: &str) -> Vec<String> {
        let record = self.0.lock().unwrap();
        record.seen.iter().filter(|line| matches(line, pattern)).cloned().collect()
    }

    /// How many requests match.
    pub fn count(&self, pattern: &str) -> usize {
        self.seen(pattern).len()
    }

    pub(super) async fn serve(
        &self,
        answer: impl Fn(&Request) -> ResponseTemplate + Send + Sync + 'static,
    ) -> MockServer {
        let server = MockServer::builder().disable_request_recording().start().await;
        let record = self.0.clone();
        let respond = move |request: &Request| record.lock().unwrap().pass(request, &answer);
        Mock::given(any()).respond_with(respond).mount(&server).await;
        server
    }
}

impl Record {
    fn pass(
        &mut self,
        request: &Request,
        answer: impl Fn(&Request) -> ResponseTemplate,
    ) -> ResponseTemplate {
        let body = request.body_json::<serde_json::Value>().map(|body| body.to_string());
        let target = &request.url[url::Position::BeforePath..];
        let line = format!("{} {target} {}", request.method, body.unwrap_or_default());
        if let Some((_, late)) = self.late.take_if(|(pattern, _)| matches(&line, pattern)) {
            answer(&late);
        }
        let due =
            self.faults.iter_mut().find(|(pattern, left, _)| *left > 0 && matches(&line, pattern));
        self.seen.push(line);
        let Some((pattern, left, fault)) = due else {
            return answer(request);
        };
        *left -= 1;
        match fault {
            Fault::Reply(reply) => return reply.clone(),
            Fault::Delay(delay) => return answer(request).set_delay(*delay),
            Fault::LoseReply => drop(answer(request)),
            Fault::ArriveLate => self.late = Some((pattern.clone(), request.clone())),
        }
        ResponseTemplate::new(504).set_delay(Duration::from_millis(200))
    }
}

fn matches(line: &str, pattern: &str) -> bool {
    pattern.split_whitespace().all(|word| line.contains(word))
}

pub(super) fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers.get(name)?.to_str().ok()
}

pub(super) fn query(request: &Request, key: &str) -> Option<String> {
    request.url.query_pairs().find(|(name, _)| name == key).map(|(_, value)| value.into_owned())
}

pub(super) fn decoded_path(request: &Request) -> String {
    percent_encoding::percent_decode_str(request.url.path()).decode_utf8_lossy().into_owned()
}

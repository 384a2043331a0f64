//! Text that must not be printed.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer};

const REDACTED: &str = "[redacted]";
const MAX_QUOTED_CHARS: usize = 1_000;

/// A token, key or password. It has no `Display` and no `Serialize`, and `Debug` hides it.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(Arc<str>);

impl Secret {
    /// The text itself, for the place that sends it.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(REDACTED)
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}

/// Makes another program's words fit for an error: one short line, free of `secrets`.
///
/// Servers and gateways do echo the credential that they refuse.
pub(crate) fn quote(text: &str, secrets: &[Secret]) -> String {
    // Replacing a placeholder such as `t` would shred the message and protect nothing.
    let secrets = secrets.iter().map(Secret::expose).filter(|s| s.len() > 3);
    let text = secrets.fold(text.to_owned(), |text, s| text.replace(s, REDACTED));
    let mut chars = text.trim().chars();
    let mut line: String = chars
        .by_ref()
        .take(MAX_QUOTED_CHARS)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect();
    if chars.next().is_some() {
        line.push('…');
    }
    line
}

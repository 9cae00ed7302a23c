use std::{
    fmt::Display,
    sync::{Mutex, PoisonError},
};

use anyhow::Result;

/// Logs a failure that repeats only once, until something else happens.
#[derive(Default)]
pub struct Complaint(Mutex<String>);

impl Complaint {
    pub fn unless_ok<T>(&self, what: impl Display, result: Result<T>) -> Option<T> {
        let text = result.as_ref().err().map(|error| format!("cannot {what}: {error:#}")).unwrap_or_default();
        if self.is_news(&text) && !text.is_empty() {
            tracing::warn!("{text}");
        }
        result.ok()
    }

    /// Whether `text` differs from the last one given.
    pub fn is_news(&self, text: &str) -> bool {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut *last, text.to_owned()) != text
    }
}

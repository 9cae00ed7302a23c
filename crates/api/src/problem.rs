use std::fmt::Display;

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use serde_json::json;
use ursa_model::{FieldError, Key, read::Fault};

/// An error, as the API answers it.
#[derive(Debug)]
pub struct Problem {
    status: StatusCode,
    detail: String,
    invalid: Vec<Invalid>,
}

/// One fault in a request.
#[derive(Debug, Serialize)]
pub(crate) struct Invalid {
    pub field: String,
    pub reason: String,
    /// In an apply: the line in the body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

/// More faults than this help nobody, and would make the answer larger than the request.
const MOST_FAULTS: usize = 1000;

impl Problem {
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        Self { status, detail: detail.to_string(), invalid: Vec::new() }
    }

    pub(crate) fn status(&self) -> StatusCode {
        self.status
    }

    pub(crate) fn detail(&self) -> &str {
        &self.detail
    }

    pub fn bad_request(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn not_found(detail: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub fn not_allowed(detail: impl Display) -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, detail)
    }

    pub fn unavailable(detail: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    pub fn internal(detail: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, detail)
    }

    pub fn missing(key: &Key) -> Self {
        Self::not_found(format!("{key} does not exist"))
    }

    pub(crate) fn invalid(faults: impl IntoIterator<Item = impl Into<Invalid>>) -> Self {
        let mut invalid: Vec<Invalid> = faults.into_iter().map(Into::into).collect();
        let detail = match invalid.as_slice() {
            [] => "the request is not valid".into(),
            [only] if only.field.is_empty() => only.reason.clone(),
            [only] => format!("{}: {}", only.field, only.reason),
            all => format!("the request has {} faults", all.len()),
        };
        invalid.truncate(MOST_FAULTS);
        Self { status: StatusCode::BAD_REQUEST, detail, invalid }
    }

    pub(crate) fn field(field: &str, reason: impl Into<String>) -> Self {
        Self::invalid([FieldError { field: field.into(), reason: reason.into() }])
    }
}

impl From<FieldError> for Invalid {
    fn from(FieldError { field, reason }: FieldError) -> Self {
        Self { field, reason, line: None }
    }
}

impl From<Fault> for Invalid {
    fn from(Fault { line, field, reason }: Fault) -> Self {
        Self { field, reason, line: Some(line) }
    }
}

impl From<ursa_store::Error> for Problem {
    fn from(error: ursa_store::Error) -> Self {
        use ursa_store::Error;
        match error {
            Error::Conflict(_) | Error::Unreadable(_) => Self::new(StatusCode::CONFLICT, error),
            Error::MissingOwner { .. } => Self::not_found(error),
            Error::BadKey(_) | Error::Refused(..) => Self::bad_request(error),
            Error::NoLedger => Self::new(StatusCode::NOT_IMPLEMENTED, error),
            Error::Fenced | Error::Unavailable(_) | Error::Closed => {
                // The cause may name the database's host and user.
                tracing::warn!(%error, "a request failed on the store");
                Self::unavailable("the store is unavailable; a write may or may not have been made, so try again")
            }
        }
    }
}

impl From<serde_json::Error> for Problem {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(format!("cannot write JSON: {error}"))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, detail, invalid } = self;
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!(%detail, "a request failed");
        }
        // `details` and `causes` are the older names, which some clients still read.
        let mut body = json!({
            "type": "/std-errors",
            "status": status.as_u16(),
            "title": status.canonical_reason(),
            "detail": detail,
            "details": detail,
        });
        if !invalid.is_empty() {
            body["causes"] = invalid.iter().map(|each| json!({"field": each.field, "message": each.reason})).collect();
            body["invalid_parameters"] = json!(invalid);
        }
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, Json(body)).into_response()
    }
}

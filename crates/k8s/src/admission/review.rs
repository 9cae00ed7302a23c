//! The envelope of every webhook's request and reply.

use axum::{Json, body::Bytes, http::StatusCode};
use base64::{Engine, engine::general_purpose::STANDARD};
use kube::{
    Resource,
    core::admission::{AdmissionRequest, AdmissionReview},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use ursa_model::FieldError;

/// By default, a request is allowed as it is.
#[derive(Debug, Default)]
pub struct Verdict {
    pub refusal: Option<Refusal>,
    pub warnings: Vec<String>,
    pub patch: json_patch::Patch,
}

#[derive(Debug, PartialEq)]
pub enum Refusal {
    Forbidden(String),
    Invalid(Vec<FieldError>),
}

impl Refusal {
    pub fn invalid(field: &str, reason: impl Into<String>) -> Self {
        Self::Invalid(vec![FieldError { field: field.into(), reason: reason.into() }])
    }

    fn status(&self, kind: &str, name: &str) -> Value {
        match self {
            Self::Forbidden(message) => {
                json!({"status": "Failure", "code": 403, "reason": "Forbidden", "message": message})
            }
            Self::Invalid(errors) => {
                let message = errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
                let cause = |error: &FieldError| json!({"reason": "FieldValueInvalid", "field": error.field, "message": error.reason});
                let details =
                    json!({"kind": kind, "name": name, "causes": errors.iter().map(cause).collect::<Vec<_>>()});
                json!({"status": "Failure", "code": 422, "reason": "Invalid", "message": message, "details": details})
            }
        }
    }
}

impl Verdict {
    /// Allows the request, with the patch that makes one object of the other. A field that the type does not know is in
    /// neither, and so stays.
    pub fn changing<T: Serialize>(before: &T, after: &T) -> Self {
        let [before, after] = [before, after].map(|object| serde_json::to_value(object).unwrap_or_default());
        Self { patch: json_patch::diff(&before, &after), ..Self::default() }
    }
}

/// Reads an AdmissionReview, and answers it with what `judge` says.
pub async fn webhook<T: Resource + DeserializeOwned>(
    body: Bytes,
    judge: impl AsyncFnOnce(&AdmissionRequest<T>) -> Verdict,
) -> Result<Json<Value>, (StatusCode, String)> {
    let malformed = |reason: String| (StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {reason}"));
    let review: AdmissionReview<T> = serde_json::from_slice(&body).map_err(|error| malformed(error.to_string()))?;
    let request = review.request.ok_or_else(|| malformed("it has no request".into()))?;
    let Verdict { refusal, warnings, patch } = judge(&request).await;

    let mut response = json!({"uid": request.uid, "allowed": refusal.is_none(), "warnings": warnings});
    if let Some(refusal) = refusal {
        response["status"] = refusal.status(&request.kind.kind, &request.name);
    } else if !patch.is_empty() {
        (response["patchType"], response["patch"]) =
            (json!("JSONPatch"), json!(STANDARD.encode(json!(patch).to_string())));
    }
    Ok(Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})))
}

use std::sync::Arc;

use axum::{
    Json,
    body::{Body, Bytes},
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use ursa_model::{Key, Kind, Mesh, Resource, Scope};
use ursa_store::Snapshot;

use crate::{
    Api, Problem,
    audit::Actor,
    auth::{Access, Caller},
    roles::{Target, Verb},
};

pub(crate) type Answer = Result<Response, Problem>;

/// The parameters of writes that need no value.
const FLAGS: [&str; 2] = ["dryRun", "force"];

/// One request, once it is known who makes it.
#[derive(Clone)]
pub(crate) struct Call {
    pub api: Arc<Api>,
    pub caller: Caller,
    pub actor: Actor,
    /// Holds every write that any replica had acknowledged when the request came.
    pub snapshot: Snapshot,
    pub request: Parts,
    pub scheme: &'static str,
    pub query: Vec<(String, String)>,
}

impl Call {
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().rfind(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    /// A parameter that is true when it is given with no value.
    pub fn flag(&self, name: &str) -> Result<Option<bool>, Problem> {
        let Some((_, value)) = self.query.iter().rfind(|(key, _)| key == name) else { return Ok(None) };
        match value.to_ascii_lowercase().as_str() {
            "" | "true" | "1" => Ok(Some(true)),
            "false" | "0" => Ok(Some(false)),
            _ => Err(Problem::field(name, "must be true or false")),
        }
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>, Problem> {
        self.parameter(name).map(str::parse).transpose().map_err(|_| Problem::field(name, "must be a whole number"))
    }

    /// For a write, which would do something else if a misspelt or empty parameter were ignored.
    pub fn allow_only(&self, names: &[&str]) -> Result<(), Problem> {
        for (name, value) in &self.query {
            if !names.contains(&name.as_str()) {
                return Err(Problem::field(name, format!("is not a parameter here; these are: {}", names.join(", "))));
            }
            if value.is_empty() && !FLAGS.contains(&name.as_str()) {
                return Err(Problem::field(name, "needs a value"));
            }
        }
        Ok(())
    }

    pub fn require_ledger(&self) -> Result<(), Problem> {
        if self.api.store.has_ledger() { Ok(()) } else { Err(ursa_store::Error::NoLedger.into()) }
    }

    pub fn authorize(&self, verb: Verb, key: &Key) -> Result<(), Problem> {
        self.caller.authorize(verb, Target::of(key))
    }

    /// Checks that the caller may list `kind`. Over all meshes, each item must also pass [`Self::may_read`].
    pub fn authorize_list(&self, kind: Kind, mesh: Option<&str>) -> Result<(), Problem> {
        let Some(name) = mesh else { return self.caller.authorize_somewhere(kind) };
        self.caller.authorize(Verb::Read, Target { kind: Some(kind), mesh })?;
        self.require_mesh(name)
    }

    pub fn may_read(&self, key: &Key) -> bool {
        self.caller.may(Verb::Read, Target::of(key))
    }

    pub fn require_mesh(&self, mesh: &str) -> Result<(), Problem> {
        self.stored(&Key::global::<Mesh>(mesh)).map(drop)
    }

    pub fn find(&self, key: &Key) -> Result<&Arc<Resource>, Problem> {
        self.authorize(Verb::Read, key)?;
        if key.kind.scope == Scope::Mesh {
            self.require_mesh(&key.mesh)?;
        }
        self.stored(key)
    }

    fn stored(&self, key: &Key) -> Result<&Arc<Resource>, Problem> {
        self.snapshot.get(key).ok_or_else(|| {
            if self.snapshot.is_unreadable(key) {
                ursa_store::Error::Unreadable(key.clone()).into()
            } else {
                Problem::missing(key)
            }
        })
    }

    /// The resource as this caller may see it.
    pub fn visible(&self, resource: &Resource) -> Resource {
        if resource.key.kind.admin_only {
            self.actor.did("read", &resource.key, None);
        }
        let mut resource = resource.clone();
        if self.caller.access < Access::Admin {
            resource.spec = (resource.key.kind.codec.redact)(resource.spec);
        }
        resource
    }

    /// Reads the body, unless it is longer than `limit`.
    pub async fn read(&self, body: Body, limit: usize, too_big: String) -> Result<Bytes, Problem> {
        let too_big = || Problem::new(StatusCode::PAYLOAD_TOO_LARGE, &too_big);
        let announced =
            self.request.headers.get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
        match announced {
            Some(length) if limit < length => Err(too_big()),
            Some(_) => {
                axum::body::to_bytes(body, limit).await.map_err(|_| Problem::bad_request("the body was cut short"))
            }
            None => axum::body::to_bytes(body, limit).await.map_err(|_| too_big()),
        }
    }

    /// Reads a body that must be one JSON object.
    pub async fn read_object(&self, body: Body) -> Result<ursa_model::Object, Problem> {
        let (decoder, limits) = (&self.api.decoder, self.api.decoder.limits());
        let bytes = self.read(body, limits.resource_bytes, limits.resource_too_big()).await?;
        match decoder.parse_json(&bytes).map_err(Problem::invalid)? {
            serde_json::Value::Object(fields) => Ok(fields),
            _ => Err(Problem::bad_request("the body must be a JSON object")),
        }
    }
}

pub(crate) fn json(body: impl Serialize) -> Answer {
    Ok(Json(body).into_response())
}

/// Answers with text that is JSON already.
pub(crate) fn raw_json(body: impl IntoResponse) -> Answer {
    Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
}

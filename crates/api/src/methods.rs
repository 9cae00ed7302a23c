//! Tells a caller which methods a path takes, from the OpenAPI document.

use std::sync::OnceLock;

use axum::{
    http::{HeaderValue, Method, StatusCode, header::ALLOW},
    response::{IntoResponse, Response},
};
use ursa_model::Registry;

use crate::Problem;

/// Each path's segments, with its methods. It is made at the first need.
#[derive(Default)]
pub(crate) struct Methods(OnceLock<Vec<(Vec<String>, Vec<String>)>>);

impl Methods {
    /// Makes the refusal of a known path with the wrong method a 405, and gives each 405 its `Allow`.
    pub fn amend(&self, registry: &Registry, method: &Method, path: &str, mut response: Response) -> Response {
        let is_refused = response.status() == StatusCode::METHOD_NOT_ALLOWED;
        if !is_refused && response.status() != StatusCode::NOT_FOUND {
            return response;
        }
        let method = if method == Method::HEAD { "GET" } else { method.as_str() };
        let allowed = match self.of(registry, path) {
            Some(allowed) if !allowed.iter().any(|it| it == method) => {
                let allowed = allowed.join(", ");
                if !is_refused {
                    response = Problem::not_allowed(format!("this path takes {allowed}")).into_response();
                }
                allowed
            }
            // It is read-only here.
            _ if is_refused => "GET".to_owned(),
            _ => return response,
        };
        response.headers_mut().extend(HeaderValue::try_from(allowed).map(|allowed| (ALLOW, allowed)));
        response
    }

    fn of(&self, registry: &Registry, path: &str) -> Option<&[String]> {
        let segments = |path: &str| Vec::from_iter(path.split('/').filter(|it| !it.is_empty()).map(str::to_owned));
        let all = self.0.get_or_init(|| {
            let document = crate::openapi(registry);
            let paths = document["paths"].as_object().into_iter().flatten();
            let methods = |item: &serde_json::Value| {
                item.as_object().into_iter().flatten().map(|(method, _)| method.to_uppercase()).collect()
            };
            paths.map(|(path, item)| (segments(path), methods(item))).collect()
        });
        let (asked, is_open) = (segments(path), |segment: &String| segment.starts_with('{'));
        let fits = |template: &[String]| {
            template.len() == asked.len() && template.iter().zip(&asked).all(|(own, it)| own == it || is_open(own))
        };
        let fitting = all.iter().filter(|(template, _)| fits(template));
        let closest = fitting.min_by_key(|(template, _)| template.iter().filter(|it| is_open(it)).count());
        closest.map(|(_, methods)| methods.as_slice())
    }
}

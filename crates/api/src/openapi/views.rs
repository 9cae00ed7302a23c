//! The operations that look over the whole mesh at once.

use schemars::JsonSchema;
use serde_json::json;
use ursa_model::preview::ServiceMap;

use super::{
    Paths,
    schemas::{object, page_of, schema_of, text},
};
use crate::{
    fleet::{self, ProxyRow, Summary},
    preview, search,
};

impl Paths {
    pub(super) fn add_views(&mut self) {
        self.add("get", "/_summary", "Each zone, with totals of its proxies", &[], schema_of(Summary::json_schema));
        let rows = page_of(schema_of(ProxyRow::json_schema));
        self.add("get", "/_proxies", "Search proxies of every type", fleet::PARAMETERS, rows);
        self.add("get", "/_search", "Search resources of several types", search::PARAMETERS, page_of(object()));
        let map = schema_of(ServiceMap::json_schema);
        self.add("get", "/meshes/{mesh}/_map", "Its services, and the calls among them", preview::MAP_PARAMETERS, map);
        let events =
            self.add("get", "/_events", "The revision or, watched, the types that change", &["watch"], object());
        events["responses"]["200"]["content"]["text/event-stream"] = json!({"schema": text()});
    }
}

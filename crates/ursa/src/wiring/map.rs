//! Draws a mesh's service map. Global joins its zones' charts, and a zone asks global for its part of the result.

use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use ursa_kds::{Answerers, Question, zone};
use ursa_model::{
    Spec, Str, Zone,
    preview::{MapRequest, NotPreviewed, ServiceMap},
};
use ursa_translate::access::{Chart, service_map};

use super::previews::{Place, Previews, ZONES_AT_ONCE};

/// Global's question to a zone.
#[derive(Serialize, Deserialize)]
struct Survey {
    mesh: Str,
}

impl Question for Survey {
    const SUBJECT: &'static str = "chart";

    type Answer = Chart;
}

/// A zone's question to global.
#[derive(Serialize, Deserialize)]
struct Draw(MapRequest);

impl Question for Draw {
    const SUBJECT: &'static str = "map";

    type Answer = ServiceMap;
}

impl Previews {
    pub(super) fn answering_maps(&self, answerers: Answerers) -> Answerers {
        let this = self.clone();
        match self.place {
            Place::Global(_) => answerers.with(move |Draw(request)| this.clone().draw(request)),
            Place::Zone(..) => answerers.with(move |Survey { mesh }| this.clone().chart(mesh)),
        }
    }

    async fn chart(self, mesh: Str) -> Result<Chart, String> {
        self.sandbox.chart(self.store.snapshot(), mesh).await
    }

    pub(super) async fn draw(self, request: MapRequest) -> Result<ServiceMap, String> {
        let (mut charts, mut not_mapped) = (Vec::new(), Vec::new());
        match &self.place {
            Place::Global(zones) => {
                let names: Vec<Str> = self.store.snapshot().list(Zone::kind()).map(|it| it.key.name.clone()).collect();
                let question = &Survey { mesh: request.mesh.clone() };
                let ask = |zone: Str| async move { (zones.ask(&zone, question).await, zone) };
                let answers: Vec<_> = stream::iter(names).map(ask).buffered(ZONES_AT_ONCE).collect().await;
                for (answer, zone) in answers {
                    match answer {
                        Ok(chart) => charts.push(chart),
                        Err(reason) => not_mapped.push(NotPreviewed { zone, reason }),
                    }
                }
            }
            Place::Zone(own, global) => {
                if let Some(global) = global {
                    match zone::ask_global(global, &Draw(MapRequest { zone: own.clone(), ..request.clone() })).await {
                        Ok(map) if map.not_mapped.iter().all(|it| it.zone != *own) => return Ok(map),
                        Ok(_) => not_mapped.push(other_zones("global has no word from this zone".into())),
                        Err(reason) => not_mapped.push(other_zones(reason)),
                    }
                }
                charts.push(self.clone().chart(request.mesh.clone()).await?);
            }
        }
        let joining = tokio::task::spawn_blocking(move || service_map(&request, &charts, not_mapped));
        joining.await.map_err(|error| error.to_string())
    }
}

fn other_zones(reason: String) -> NotPreviewed {
    NotPreviewed { zone: Str::default(), reason }
}

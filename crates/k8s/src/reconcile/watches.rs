//! Watches of the cluster's own objects. Each reports a whole list first, and again whenever it has expired.

use std::pin::pin;

use futures::{StreamExt, future::join_all};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, PartialObjectMeta},
    runtime::watcher::{self, Event},
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::{mpsc, watch};

use crate::{
    convert::objects::{Object, Sort},
    watch::{config, persistently},
};

pub(super) enum News {
    Listed(Sort, Vec<Object>),
    Put(Sort, Object),
    Deleted(Sort, Object),
}

/// Never returns while anybody listens.
pub(super) async fn follow_all(client: Client, news: mpsc::Sender<News>) {
    let follow = async |sort: Sort| match sort {
        Sort::HttpRoute => follow_routes(&client, &news).await,
        Sort::Namespace | Sort::ReplicaSet | Sort::Job => {
            follow::<PartialObjectMeta<DynamicObject>>(&client, sort, &news).await
        }
        _ => follow::<DynamicObject>(&client, sort, &news).await,
    };
    join_all(Sort::ALL.map(follow)).await;
}

async fn follow<K>(client: &Client, sort: Sort, news: &mpsc::Sender<News>)
where
    K: kube::Resource<DynamicType = ApiResource>
        + Clone
        + Serialize
        + DeserializeOwned
        + std::fmt::Debug
        + Send
        + 'static,
{
    let resource = sort.api_resource();
    let read = |mut object: K| {
        object.meta_mut().managed_fields = None;
        let read = serde_json::to_value(&object).and_then(|value| Object::read(sort, value));
        read.inspect_err(|error| tracing::warn!(?sort, name = object.meta().name, %error, "cannot read an object")).ok()
    };
    let events = watcher::watcher(Api::<K>::all_with(client.clone(), &resource), config());
    let (mut events, mut list) = (pin!(persistently(resource.plural, events)), Vec::new());
    while let Some(event) = events.next().await {
        let item = match event {
            Ok(Event::Init) => {
                list.clear();
                None
            }
            Ok(Event::InitApply(object)) => {
                list.extend(read(object));
                None
            }
            Ok(Event::InitDone) => Some(News::Listed(sort, std::mem::take(&mut list))),
            Ok(Event::Apply(object)) => read(object).map(|object| News::Put(sort, object)),
            Ok(Event::Delete(object)) => read(object).map(|object| News::Deleted(sort, object)),
            // A Gateway API from before its first stable version has no routes that we could read.
            Err(watcher::Error::InitialListFailed(kube::Error::Api(status)))
                if sort == Sort::HttpRoute && status.code == 404 =>
            {
                Some(News::Listed(sort, Vec::new()))
            }
            Err(_) => None,
        };
        if let Some(item) = item
            && news.send(item).await.is_err()
        {
            return;
        }
    }
}

/// The Gateway API is optional, and may be installed or removed at any time.
async fn follow_routes(client: &Client, news: &mpsc::Sender<News>) {
    let (installed, mut changes) = watch::channel(false);
    let routes = async {
        while changes.changed().await.is_ok() {
            while *changes.borrow_and_update() {
                tokio::select! {
                    () = follow::<DynamicObject>(client, Sort::HttpRoute, news) => return,
                    _ = changes.wait_for(|installed| !installed) => {}
                }
            }
            _ = news.send(News::Listed(Sort::HttpRoute, Vec::new())).await;
        }
    };
    let definition = async {
        let kind = GroupVersionKind::gvk("apiextensions.k8s.io", "v1", "CustomResourceDefinition");
        let api = Api::<PartialObjectMeta<DynamicObject>>::all_with(client.clone(), &ApiResource::from_gvk(&kind));
        let only = config().fields("metadata.name=httproutes.gateway.networking.k8s.io");
        let mut events = pin!(persistently("customresourcedefinitions".into(), watcher::watcher(api, only)));
        let mut listed = false;
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => listed = false,
                Ok(Event::InitApply(_)) => listed = true,
                Ok(Event::InitDone) => drop(installed.send_replace(listed)),
                Ok(event) => drop(installed.send_replace(matches!(event, Event::Apply(_)))),
                Err(_) => {}
            }
        }
    };
    tokio::join!(routes, definition);
}

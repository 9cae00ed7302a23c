use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec};
use kube::{Api, Client, api::PostParams};
use ursa_model::Str;

const ANSWER_WITHIN: std::time::Duration = std::time::Duration::from_secs(10);

/// Whom a token stands for.
#[derive(Clone, Debug, PartialEq)]
pub struct ServiceAccount {
    pub namespace: Str,
    pub name: Str,
    /// The one pod that the token was made for, if it is bound to one.
    pub pod: Option<Str>,
}

/// Asks the API server. `None` if the token is not a valid one of a service account.
pub async fn review_token(client: &Client, token: &str) -> Result<Option<ServiceAccount>, String> {
    let question =
        TokenReview { spec: TokenReviewSpec { token: Some(token.into()), audiences: None }, ..Default::default() };
    let (api, parameters) = (Api::<TokenReview>::all(client.clone()), PostParams::default());
    let answer = tokio::time::timeout(ANSWER_WITHIN, api.create(&parameters, &question)).await;
    let answer = answer.map_err(|_| "the Kubernetes API server does not answer")?.map_err(|error| error.to_string())?;
    let user = answer.status.filter(|status| status.authenticated == Some(true)).and_then(|status| status.user);
    Ok(user.and_then(|user| {
        let (namespace, name) = user.username.as_ref()?.strip_prefix("system:serviceaccount:")?.split_once(':')?;
        let pod = user.extra.as_ref().and_then(|extra| extra.get("authentication.kubernetes.io/pod-name")?.first());
        Some(ServiceAccount { namespace: namespace.into(), name: name.into(), pod: pod.map(Str::from) })
    }))
}

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde::Deserialize;
use serde_json::value::RawValue;
use ursa_identity::secret_names::{ENVOY_ADMIN_CA, USER_SIGNING_KEY_PREFIX};
use ursa_model::label;

use crate::{
    output::{Tree, print},
    session::Session,
    target::Item,
};

#[derive(Args)]
pub struct Options {
    /// What to include
    #[arg(short, long, value_enum, default_value_t)]
    profile: Profile,
    #[arg(short, long, default_value = "universal", value_parser = ["universal", "kubernetes"])]
    format: String,
    /// The namespace of the objects in the kubernetes format
    #[arg(short = 'n', long, default_value = "kuma-system")]
    system_namespace: String,
    /// Include secrets, as the federation profiles always do
    #[arg(short = 'a', long)]
    include_admin: bool,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Profile {
    /// What a new global needs in order to take over a zone's meshes
    #[default]
    Federation,
    /// The same, and the policies
    FederationWithPolicies,
    /// Every resource that can be applied
    All,
    /// All but the Dataplanes
    NoDataplanes,
}

/// The server's own list, so that types which this program does not know are exported too.
#[derive(Deserialize)]
struct Catalogue {
    resources: Vec<Type>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Type {
    name: String,
    path: String,
    #[serde(default)]
    include_in_federation: bool,
    policy: Option<PolicyType>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PolicyType {
    is_target_ref: bool,
}

impl Options {
    fn federates(&self) -> bool {
        matches!(self.profile, Profile::Federation | Profile::FederationWithPolicies)
    }

    fn includes(&self, r#type: &Type) -> bool {
        let name = r#type.name.as_str();
        let shown = self.include_admin || !name.ends_with("Secret");
        match self.profile {
            _ if name.ends_with("Insight") || r#type.path.is_empty() => false,
            Profile::Federation if r#type.policy.as_ref().is_some_and(|policy| policy.is_target_ref) => false,
            Profile::Federation | Profile::FederationWithPolicies => r#type.include_in_federation,
            Profile::All => shown,
            Profile::NoDataplanes => shown && name != "Dataplane",
        }
    }
}

/// Prints nothing until all is read, so that a failure leaves no file that looks whole.
pub fn run(session: &Session, options: &Options) -> Result<()> {
    let client = session.client()?;
    let is_global = options.federates()
        && client.json::<serde_json::Value>(&["config"], &[]).is_ok_and(|it| it["mode"] == "global");
    let mut documents = Vec::new();
    for r#type in client.json::<Catalogue>(&["_resources"], &[])?.resources.iter().filter(|each| options.includes(each))
    {
        let listing = client.list(&[&r#type.path], &[])?;
        for (item, json) in listing.parse::<Item>()?.iter().zip(&listing.items) {
            // Each control plane makes its own.
            let local = r#type.name == "GlobalSecret" && [ENVOY_ADMIN_CA, "inter-cp-ca"].contains(&item.name.as_str());
            // Without its origin, a zone's own policy would come back as one for every zone.
            let of_a_zone = is_global && item.labels.has(label::ORIGIN, label::ORIGIN_ZONE);
            let local = local || item.labels.has(label::MANAGED_BY, label::IDENTITY_PROVIDER);
            if local && options.federates() || of_a_zone {
                continue;
            }
            let mut document = Tree::parse(json.get())?;
            if options.format == "kubernetes" {
                let scope = if item.mesh.is_empty() { &[][..] } else { &["meshes", &item.mesh] };
                let query = [("format", "kubernetes".into()), ("namespace", options.system_namespace.clone())];
                let manifest: Box<RawValue> = client.json(&[scope, &[&r#type.path, &item.name]].concat(), &query)?;
                document = Tree::parse(manifest.get())?;
            }
            tidy(&mut document, r#type, item, options);
            documents.push((position(r#type, item), document));
        }
    }
    documents.sort_by_key(|(position, _)| *position);
    print(documents.iter().map(|(_, document)| format!("---\n{}", document.to_yaml())).collect::<String>())
}

/// The order for a server that takes one resource at a time. A new user key ends the token that is doing the import.
fn position(r#type: &Type, item: &Item) -> u8 {
    match r#type.name.as_str() {
        "Mesh" => 0,
        "Secret" => 1,
        "GlobalSecret" if item.name.starts_with(USER_SIGNING_KEY_PREFIX) => 3,
        _ => 2,
    }
}

fn tidy(document: &mut Tree, r#type: &Type, item: &Item, options: &Options) {
    let is_manifest = options.format == "kubernetes";
    document.remove(&["creationTime", "modificationTime", "kri", "snis", "status", "rejections"]);
    if r#type.name == "Mesh" {
        // The mesh's default policies are in the export, or stay in the zone, or were deleted on purpose.
        let spec = if is_manifest { document.entry("spec") } else { &mut *document };
        *spec.entry("skipCreatingInitialPolicies") = Tree::List(vec![Tree::Scalar("*".into())]);
    }
    let meta = if is_manifest { document.entry("metadata") } else { document };
    meta.remove(&["creationTimestamp", "resourceVersion", "ownerReferences", "uid", "generation", "managedFields"]);
    if options.federates() && !item.labels.is_empty() {
        meta.entry("labels").remove(&[label::ORIGIN]);
        if let Some(name) =
            item.labels.get(label::DISPLAY_NAME).filter(|_| item.labels.has(label::ORIGIN, label::ORIGIN_GLOBAL))
        {
            *meta.entry("name") = Tree::Scalar(name.as_str().into());
        }
    }
}

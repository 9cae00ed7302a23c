//! What users who are not admins may do, by verb, type and mesh.

use serde::Deserialize;
use ursa_model::{GlobalSecret, Key, Kind, Mesh, MeshInsight, Registry, Str, choices, syntax};

use crate::User;

const ANY: &str = "*";

choices! {
    pub enum Verb {
        Read = "read",
        Write = "write",
        Delete = "delete",
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Roles {
    roles: Vec<Role>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Role {
    name: Str,
    #[serde(default)]
    users: Vec<String>,
    #[serde(default)]
    groups: Vec<String>,
    rules: Vec<Rule>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    verbs: Vec<Verb>,
    types: Vec<Str>,
    meshes: Vec<Str>,
}

/// What a request is about. Where a part is `None`, it takes a rule with `*` there.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub kind: Option<Kind>,
    pub mesh: Option<&'a str>,
}

impl<'a> Target<'a> {
    pub const EVERYTHING: Self = Self { kind: None, mesh: None };

    /// A Mesh, and its totals, count as in that mesh.
    pub fn of(key: &'a Key) -> Self {
        let mesh = if key.kind.is::<Mesh>() || key.kind.is::<MeshInsight>() { &key.name } else { &key.mesh };
        Self { kind: Some(key.kind), mesh: Some(mesh.as_str()).filter(|mesh| !mesh.is_empty()) }
    }
}

impl Roles {
    /// Reads a YAML file. Fails with every fault.
    pub fn parse(yaml: &[u8], registry: &Registry) -> Result<Self, String> {
        let options = serde_saphyr::options! { with_snippet: false };
        let roles: Self = serde_saphyr::from_reader_with_options(yaml, options).map_err(|error| error.to_string())?;
        let faults: Vec<String> = roles.roles.iter().flat_map(|role| role.faults(registry)).collect();
        if faults.is_empty() { Ok(roles) } else { Err(faults.join("; ")) }
    }

    pub(crate) fn rules_of(&self, user: &User) -> Vec<Rule> {
        let is_bound =
            |role: &&Role| role.users.contains(&user.name) || role.groups.iter().any(|it| user.groups.contains(it));
        self.roles.iter().filter(is_bound).flat_map(|role| role.rules.iter().cloned()).collect()
    }
}

impl Role {
    fn faults(&self, registry: &Registry) -> Vec<String> {
        let mut faults = Vec::new();
        if self.users.is_empty() && self.groups.is_empty() {
            faults.push("it needs users or groups".to_owned());
        }
        for (index, Rule { verbs, types, meshes }) in self.rules.iter().enumerate() {
            if verbs.is_empty() || types.is_empty() || meshes.is_empty() {
                faults.push(format!("rules[{index}] needs at least one each of verbs, types and meshes"));
            }
            let reasons = types.iter().filter_map(|name| type_fault(name, registry));
            faults.extend(reasons.map(|reason| format!("rules[{index}].types: {reason}")));
            let odd = meshes.iter().filter(|mesh| *mesh != ANY && !syntax::is_reference_name(mesh));
            faults.extend(odd.map(|mesh| format!("rules[{index}].meshes: {mesh:?} is neither a mesh's name nor *")));
        }
        faults.into_iter().map(|fault| format!("role {:?}: {fault}", self.name)).collect()
    }
}

fn type_fault(name: &str, registry: &Registry) -> Option<String> {
    match registry.by_name(name) {
        Some(kind) if kind.is::<GlobalSecret>() => {
            Some("a GlobalSecret holds the key to every token, so it is for admins alone".into())
        }
        None if name != ANY => Some(match syntax::nearest(name, registry.kinds().map(|kind| kind.name)) {
            Some(meant) => format!("{name:?} is not a type; did you mean {meant}?"),
            None => format!("{name:?} is not a type"),
        }),
        _ => None,
    }
}

impl Rule {
    pub fn changes_anything(&self) -> bool {
        self.verbs.iter().any(|verb| *verb != Verb::Read)
    }

    pub fn allows(&self, verb: Verb, target: Target<'_>) -> bool {
        self.allows_somewhere(verb, target.kind)
            && self.meshes.iter().any(|mesh| mesh == ANY || Some(mesh.as_str()) == target.mesh)
    }

    /// `*` leaves out secrets.
    pub fn allows_somewhere(&self, verb: Verb, kind: Option<Kind>) -> bool {
        let covers = |name: &Str| match kind {
            Some(kind) => name == kind.name || (name == ANY && !kind.admin_only),
            None => name == ANY,
        };
        self.verbs.contains(&verb) && self.types.iter().any(covers)
    }
}

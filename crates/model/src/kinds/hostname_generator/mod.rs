mod validate;

use crate::{
    Check, Descriptor, Flow, Key, Labels, NoStatus, Scope, Spec, Str,
    common::{Condition, Extension, LabelSelector},
};

records! {
    /// Gives host names to services.
    pub struct HostnameGenerator {
        #[always]
        pub selector: Selector,
        /// The name, with `{{ .DisplayName }}`, `.Name`, `.Namespace`, `.Mesh`, `.Zone` or `{{ label "key" }}` in it.
        #[required]
        pub template: Str,
        pub extension: Option<Extension>,
    }

    /// Picks the services to name. Give one field.
    pub struct Selector {
        pub mesh_service: Option<LabelSelector>,
        pub mesh_external_service: Option<LabelSelector>,
        pub mesh_multi_zone_service: Option<LabelSelector>,
    }

    /// A host name that a service has.
    pub struct Address {
        pub hostname: Str,
        /// `HostnameGenerator` or `Kubernetes`.
        pub origin: Str,
        #[always]
        pub hostname_generator_ref: GeneratorRef,
    }

    pub struct GeneratorRef {
        /// The generator's stored name.
        #[always]
        pub core_name: Str,
    }

    /// What one generator made of a service.
    pub struct GeneratorStatus {
        #[always]
        pub hostname_generator_ref: GeneratorRef,
        pub conditions: Vec<Condition>,
    }
}

impl Spec for HostnameGenerator {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        scope: Scope::Global,
        flow: Flow::BOTH,
        ..Descriptor::of::<Self>("HostnameGenerator", "hostnamegenerators", "hg")
    };

    fn validate(&self, _: &Key, _: &Labels, check: &mut Check<'_>) {
        validate::generator(self, check);
    }
}

//! Changes to a list of network filters or HTTP filters.

use prost::{Message, Name};
use ursa_translate::envoy::{
    hcm::{HttpFilter, http_filter},
    listener::{Filter, filter},
    protobuf::Any,
};

use super::{FilterChange, FilterOperation, edit, snippet};

pub(super) trait AnyFilter: Message + Name + Default {
    fn name(&self) -> &str;
    fn config(&self) -> Option<&Any>;
    fn set_config(&mut self, config: Any);
}

macro_rules! any_filter {
    ($filter:ident, $module:ident) => {
        impl AnyFilter for $filter {
            fn name(&self) -> &str {
                &self.name
            }

            fn config(&self) -> Option<&Any> {
                if let Some($module::ConfigType::TypedConfig(config)) = &self.config_type { Some(config) } else { None }
            }

            fn set_config(&mut self, config: Any) {
                self.config_type = Some($module::ConfigType::TypedConfig(config));
            }
        }
    };
}

any_filter!(Filter, filter);
any_filter!(HttpFilter, http_filter);

impl FilterChange {
    pub(super) fn apply<F: AnyFilter>(&self, filters: &mut Vec<F>) -> Result<(), String> {
        let wanted = self.r#match.as_ref().and_then(|only| only.name.as_ref());
        let is_wanted = |filter: &F| wanted.is_none_or(|name| name == filter.name());
        let position = match self.operation {
            FilterOperation::Remove => {
                filters.retain(|filter| !is_wanted(filter));
                None
            }
            FilterOperation::Patch => {
                return filters.iter_mut().filter(|filter| is_wanted(filter)).try_for_each(|filter| self.patch(filter));
            }
            FilterOperation::AddFirst => Some(0),
            FilterOperation::AddLast => Some(filters.len()),
            FilterOperation::AddBefore => filters.iter().position(is_wanted),
            FilterOperation::AddAfter => filters.iter().position(is_wanted).map(|position| position + 1),
        };
        if let Some(position) = position {
            filters.insert(position, self.read()?);
        }
        Ok(())
    }

    fn read<F: AnyFilter>(&self) -> Result<F, String> {
        snippet::read(self.value.as_deref().unwrap_or_default())
    }

    pub(super) fn patch<F: AnyFilter>(&self, filter: &mut F) -> Result<(), String> {
        let patched = match self.json_patches.as_deref().filter(|patches| !patches.is_empty()) {
            Some(patches) => edit::with_steps(filter.config().ok_or("the filter has no typedConfig")?, patches)?,
            None => match (filter.config(), self.read::<F>()?.config()) {
                (Some(config), Some(overlay)) => edit::merged(config, overlay)?,
                (None, Some(config)) => config.clone(),
                (_, None) => return Ok(()),
            },
        };
        filter.set_config(patched);
        Ok(())
    }
}

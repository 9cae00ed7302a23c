//! The templates of HostnameGenerator and MeshIdentity: text with `{{ .Field }}` and `{{ label "key" }}` in it.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template<'a>(Vec<Part<'a>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part<'a> {
    Text(&'a str),
    Field(&'a str),
    Label(&'a str),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TemplateError {
    #[error("a {{{{ is never closed")]
    Unclosed,
    #[error("{{{{ {0} }}}} is not understood; write {{{{ .Field }}}} or {{{{ label \"key\" }}}}")]
    Unsupported(String),
    #[error("there is no value for {0}")]
    Missing(String),
}

impl<'a> Template<'a> {
    pub fn parse(mut text: &'a str) -> Result<Self, TemplateError> {
        let mut parts = Vec::new();
        while let Some((before, rest)) = text.split_once("{{") {
            let (action, after) = rest.split_once("}}").ok_or(TemplateError::Unclosed)?;
            // A dash beside the braces trims the white space on that side.
            let (before, action) = action.strip_prefix("- ").map_or((before, action), |rest| (before.trim_end(), rest));
            let (after, action) = action.strip_suffix(" -").map_or((after, action), |rest| (after.trim_start(), rest));
            let action = action.trim();
            let field =
                action.strip_prefix('.').filter(|name| name.chars().all(char::is_alphanumeric)).map(Part::Field);
            let label = || action.strip_prefix("label ")?.trim().strip_prefix(['"', '`'])?.strip_suffix(['"', '`']);
            let part = field.or_else(|| label().map(Part::Label));
            parts.extend([Part::Text(before), part.ok_or_else(|| TemplateError::Unsupported(action.into()))?]);
            text = after;
        }
        parts.push(Part::Text(text));
        Ok(Self(parts))
    }

    /// `value` is asked for each field and label.
    pub fn render<S: AsRef<str>>(&self, value: impl Fn(Part<'a>) -> Option<S>) -> Result<String, TemplateError> {
        self.0.iter().try_fold(String::new(), |text, part| match (*part, value(*part)) {
            (Part::Text(literal), _) => Ok(text + literal),
            (_, Some(value)) => Ok(text + value.as_ref()),
            (Part::Field(name), None) => Err(TemplateError::Missing(format!(".{name}"))),
            (Part::Label(key), None) => Err(TemplateError::Missing(format!("the label {key}"))),
        })
    }
}

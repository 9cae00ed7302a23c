//! Draws a spec from its kind's schema, then draws again wherever validation objects.

use fastrand::Rng;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
use ursa_model::{Kind, Registry, read::Decoder};

use super::values::Surroundings;

pub struct Generator {
    decoder: Decoder,
    surroundings: Surroundings,
}

/// Where a value goes: its kind, and the names of the fields that lead to it.
#[derive(Clone)]
pub struct Place(pub String);

impl Place {
    fn field(&self, name: &str) -> Self {
        Self(format!("{}.{name}", self.0))
    }
}

impl Generator {
    pub fn new(surroundings: Surroundings) -> Self {
        Self { decoder: Decoder::new(Registry::new(ursa_policies::kinds())), surroundings }
    }

    pub fn valid(&self, kind: Kind, mut document: Value, random: &mut Rng) -> Value {
        let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let schema = (kind.codec.spec_schema)(&mut settings.into_generator()).to_value();
        let place = Place(kind.name.into());
        document["spec"] = self.draw(&schema, &place, random);
        for _ in 0..10_000 {
            let Err(errors) = self.decoder.decode(document.clone()) else { return document };
            let path = &random.choice(&errors).unwrap().field;
            let mut steps: Vec<_> = path.split(['.', '[', ']']).filter(|step| !step.is_empty()).skip(1).collect();
            // The fault may lie in the field's neighbours.
            while random.u8(..4) == 0 && steps.pop().is_some() {}
            self.redraw(&schema, &place, &mut document["spec"], &steps, random);
        }
        panic!("found no valid {kind}; the last was {document}");
    }

    fn redraw(&self, schema: &Value, place: &Place, value: &mut Value, steps: &[&str], random: &mut Rng) {
        let schema = without_null(schema);
        match (steps.split_first(), &mut *value) {
            (Some((name, rest)), Value::Object(fields))
                if schema["properties"].get(name).is_some() && self.surroundings.choices(place).is_none() =>
            {
                if rest.is_empty() && random.bool() && !is_required(schema, place, name) {
                    fields.remove(*name);
                } else {
                    let field = fields.entry(*name).or_insert(Value::Null);
                    self.redraw(&schema["properties"][name], &place.field(name), field, rest, random);
                }
            }
            (Some((index, rest)), Value::Array(items)) if index.parse().is_ok_and(|at: usize| at < items.len()) => {
                self.redraw(&schema["items"], place, &mut items[index.parse::<usize>().unwrap()], rest, random);
            }
            _ => *value = self.draw(schema, place, random),
        }
    }

    fn draw(&self, schema: &Value, place: &Place, random: &mut Rng) -> Value {
        let schema = without_null(schema);
        let listed = |key: &str| schema[key].as_array().cloned();
        let choices = match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
            Some("array") => {
                let length =
                    random.choice([0, 1, 1, 1, 2, 2, 3]).unwrap().min(schema["maxItems"].as_u64().unwrap_or(3));
                return (0..length).map(|_| self.draw(&schema["items"], place, random)).collect();
            }
            _ if let Some(choices) = self.surroundings.choices(place) => choices,
            _ if let Some(choices) = listed("enum") => choices,
            _ if let Some(options) = listed("oneOf") => {
                return self.draw(&random.choice(options).unwrap(), place, random);
            }
            _ if let Some(only) = schema.get("const") => return only.clone(),
            Some("object") if schema["additionalProperties"].is_object() => vec![json!({}), json!({"version": "v1"})],
            Some("object") => {
                let mut fields = serde_json::Map::new();
                for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                    if is_required(schema, place, name) || random.u8(..3) > 0 {
                        fields.insert(name.clone(), self.draw(field, &place.field(name), random));
                    }
                }
                return fields.into();
            }
            kind => super::values::awkward(schema, kind.unwrap_or_default()),
        };
        random.choice(choices).unwrap()
    }
}

fn without_null(schema: &Value) -> &Value {
    schema["anyOf"].get(0).unwrap_or(schema)
}

fn is_required(schema: &Value, place: &Place, name: &str) -> bool {
    // Left out, this one would be an address that the test does not own.
    place.field(name).0.ends_with("applications.address")
        || schema["required"].as_array().is_some_and(|names| names.contains(&name.into()))
}

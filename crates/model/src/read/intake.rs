//! Takes resources from a parser one by one, so that a limit is met before the input that passes it is in memory.

use std::collections::BTreeMap;

use super::{Decoder, Document, Fault, Limits, manifest, node::Node};
use crate::{Key, check::MOST_FINDINGS};

pub(super) struct Intake<'a> {
    decoder: &'a Decoder,
    current: Scale,
    /// Small resources wait here, so that too many of them are refused before any is validated.
    waiting: Vec<Node>,
    waiting_weight: usize,
    count: usize,
    over_limit: bool,
    first_lines: BTreeMap<Key, usize>,
    documents: Vec<Document>,
    faults: Vec<Fault>,
    /// If it is there, documents go here with their lines, instead of being validated.
    pub unchecked: Option<Vec<(usize, serde_json::Value)>>,
}

/// The resource that is being parsed.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    line: usize,
    weight: usize,
    spoiled: bool,
}

impl<'a> Intake<'a> {
    pub fn new(decoder: &'a Decoder) -> Self {
        let current = Scale { line: 1, weight: 0, spoiled: false };
        let (waiting, waiting_weight, count, over_limit, first_lines, documents, faults) = Default::default();
        Self {
            decoder,
            current,
            waiting,
            waiting_weight,
            count,
            over_limit,
            first_lines,
            documents,
            faults,
            unchecked: None,
        }
    }

    pub fn limits(&self) -> &'a Limits {
        self.decoder.limits()
    }

    /// Starts on a resource, or a list of them. Returns the scale of the list around it, for [`Self::end`].
    pub fn begin(&mut self, line: usize) -> Scale {
        std::mem::replace(&mut self.current, Scale { line, weight: 0, spoiled: false })
    }

    pub fn weigh(&mut self, weight: usize) -> Result<(), Fault> {
        self.current.weight += weight;
        if self.current.weight <= self.limits().resource_bytes {
            return Ok(());
        }
        Err(self.refuse(self.current.line, self.limits().resource_too_big()))
    }

    /// Notes a fault that spoils the current resource alone.
    pub fn spoil(&mut self, fault: Fault) {
        self.current.spoiled = true;
        if self.faults.len() < MOST_FINDINGS {
            self.faults.push(fault);
        }
    }

    pub fn end(&mut self, node: Node, outer: Scale) -> Result<(), Fault> {
        let Scale { weight, spoiled, .. } = std::mem::replace(&mut self.current, outer);
        for item in node.into_items() {
            self.count += 1;
            if self.count > self.limits().apply_documents {
                return Err(self.refuse(item.line, self.limits().too_many_documents()));
            }
            self.waiting.extend((!spoiled).then_some(item));
        }
        self.waiting_weight += weight;
        if self.waiting_weight > self.limits().resource_bytes {
            self.validate_waiting();
        }
        Ok(())
    }

    /// `parsed` is how the parser ended.
    pub fn finish(mut self, parsed: Result<(), Fault>) -> Result<Vec<Document>, Vec<Fault>> {
        match parsed {
            Err(fault) if self.over_limit => return Err(vec![fault]),
            parsed => self.faults.extend(parsed.err()),
        }
        self.validate_waiting();
        self.faults.sort_by_key(|fault| fault.line);
        if self.faults.is_empty() { Ok(self.documents) } else { Err(self.faults) }
    }

    pub fn finish_unchecked(
        mut self,
        parsed: Result<(), Fault>,
    ) -> Result<Vec<(usize, serde_json::Value)>, Vec<Fault>> {
        self.validate_waiting();
        let documents = self.unchecked.take().unwrap_or_default();
        self.finish(parsed).map(|_| documents)
    }

    fn refuse(&mut self, line: usize, reason: String) -> Fault {
        self.over_limit = true;
        Fault::at(line, reason)
    }

    fn validate_waiting(&mut self) {
        self.waiting_weight = 0;
        if let Some(unchecked) = &mut self.unchecked {
            return unchecked.extend(self.waiting.drain(..).map(|node| (node.line, node.to_value())));
        }
        for node in std::mem::take(&mut self.waiting) {
            if self.faults.len() >= MOST_FINDINGS {
                return self.faults.truncate(MOST_FINDINGS);
            }
            let Some(document) = self.validate(node) else { continue };
            let (key, line) = (&document.resource.key, document.line());
            if let Some(first) = self.first_lines.insert(key.clone(), line) {
                self.faults.push(Fault::at(line, format!("{key} is also defined on line {first}; keep one")));
            }
            self.documents.push(document);
        }
    }

    fn validate(&mut self, node: Node) -> Option<Document> {
        let (source, mut warnings) = manifest::convert(node, self.decoder.registry(), &mut self.faults)?;
        match self.decoder.decode(source.to_value()) {
            Ok(decoded) => {
                warnings.extend(decoded.warnings);
                Some(Document { resource: decoded.resource, warnings, source })
            }
            Err(errors) => {
                self.faults.extend(errors.iter().map(|error| source.locate(error)));
                None
            }
        }
    }
}

//! JSON with its lines and its repeated keys. `serde_json` judges the syntax and reads each scalar.

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Deserializer, Value};

use super::{
    Fault,
    intake::Intake,
    node::{self, Content, FRAME_WEIGHT, Fields, LIST_FIELD, Node},
};

/// How many JSON values follow each other in `text`, or why it is not JSON.
pub(super) fn count(text: &str) -> Result<usize, Fault> {
    let counted = Deserializer::from_str(text).into_iter::<IgnoredAny>().try_fold(0, |sum, it| it.map(|_| sum + 1));
    counted.map_err(|error| Fault::at(error.line(), format!("not valid JSON: {error}")))
}

/// Walks text that [`count`] has passed.
pub(super) struct Parser<'a, 'd> {
    rest: &'a str,
    line: usize,
    intake: &'a mut Intake<'d>,
}

impl<'a, 'd> Parser<'a, 'd> {
    pub fn new(text: &'a str, intake: &'a mut Intake<'d>) -> Self {
        Self { rest: text, line: 1, intake }
    }

    /// Hands on each resource up to the end of the text, or of the open list.
    pub fn resources(&mut self, depth: usize) -> Result<(), Fault> {
        while self.has_more() {
            let outer = self.intake.begin(self.line);
            let node = self.node(depth, true)?;
            self.intake.end(node, outer)?;
        }
        Ok(())
    }

    /// At the `top`, a list holds resources, which are handed on and not kept.
    pub fn node(&mut self, depth: usize, top: bool) -> Result<Node, Fault> {
        self.skip_separators();
        let line = self.line;
        let Some((opening @ ("[" | "{"), rest)) = self.rest.split_at_checked(1) else {
            let node = Node::scalar(line, self.scalar::<Value>()?);
            return self.intake.weigh(node.weight()).map(|()| node);
        };
        if depth >= self.intake.limits().nesting_depth {
            return Err(Fault::at(line, self.intake.limits().too_deep()));
        }
        self.rest = rest;
        self.intake.weigh(FRAME_WEIGHT)?;
        let content = match opening {
            "[" if top => self.resources(depth + 1).map(|()| Content::List(Box::default()))?,
            "[" => Content::List(self.list(depth + 1)?.into()),
            _ => Content::Map(self.object(depth + 1, top)?.into()),
        };
        Ok(Node { line, content })
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Node>, Fault> {
        let mut items = Vec::new();
        while self.has_more() {
            items.push(self.node(depth, false)?);
        }
        Ok(items)
    }

    fn object(&mut self, depth: usize, top: bool) -> Result<Fields, Fault> {
        let (mut fields, mut repeat) = (Fields::new(), None);
        while self.has_more() {
            let key: String = self.scalar()?;
            self.intake.weigh(key.len() + FRAME_WEIGHT)?;
            let value = self.node(depth, top && key == LIST_FIELD)?;
            repeat = repeat.or(node::insert(&mut fields, key, value).err());
        }
        repeat.into_iter().for_each(|fault| self.intake.spoil(fault));
        Ok(fields)
    }

    fn scalar<T: DeserializeOwned + Default>(&mut self) -> Result<T, Fault> {
        let mut values = Deserializer::from_str(self.rest).into_iter();
        let value = values.next().transpose().map_err(|error| Fault::at(self.line, format!("not valid JSON: {error}")));
        self.rest = self.rest.get(values.byte_offset()..).unwrap_or_default();
        value.map(Option::unwrap_or_default)
    }

    /// Whether the open list or object goes on. If not, it is closed.
    fn has_more(&mut self) -> bool {
        self.skip_separators();
        match self.rest.strip_prefix([']', '}']) {
            Some(rest) => {
                self.rest = rest;
                false
            }
            None => !self.rest.is_empty(),
        }
    }

    fn skip_separators(&mut self) {
        let length = self.rest.bytes().position(|byte| !matches!(byte, b' ' | b'\t' | b'\n' | b'\r' | b',' | b':'));
        let (skipped, rest) = self.rest.split_at(length.unwrap_or(self.rest.len()));
        self.line += skipped.bytes().filter(|byte| *byte == b'\n').count();
        self.rest = rest;
    }
}

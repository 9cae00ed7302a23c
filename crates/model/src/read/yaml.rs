use std::collections::BTreeMap;

use serde_json::{Number, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError, Span, Tag};

use super::{
    Fault, Limits, Variables,
    intake::Intake,
    node::{self, Content, FRAME_WEIGHT, Fields, LIST_FIELD, Node},
    variables::Marked,
};

/// Hands on each resource. A syntax error ends the file, since what follows cannot be trusted.
pub(super) fn parse(text: &str, variables: &Variables, intake: &mut Intake<'_>) -> Result<(), Fault> {
    let (marked, text) = Marked::new(text, variables);
    let mut events = Parser::new_from_str(&text);
    let mut builder = Builder {
        events: &mut events,
        text: &text,
        marked,
        limits: intake.limits(),
        intake,
        anchors: BTreeMap::new(),
        copied: 0,
        copied_here: 0,
    };
    while let Some((event, line)) = builder.next()? {
        if event.is_node() {
            builder.anchors.clear();
            builder.copied_here = 0;
            builder.resource(event, line, 0)?;
        }
    }
    Ok(())
}

/// What a copied value costs in memory, against what it counts in a resource's size.
const COPY_COST: usize = 8;

struct Builder<'a, 'd, 't> {
    events: &'a mut dyn Iterator<Item = Result<(Event<'t>, Span), ScanError>>,
    text: &'a str,
    marked: Marked<'a>,
    limits: &'a Limits,
    intake: &'a mut Intake<'d>,
    anchors: BTreeMap<usize, Node>,
    /// The weight of what anchors and aliases have copied, in the file and in this document.
    copied: usize,
    copied_here: usize,
}

impl<'t> Builder<'_, '_, 't> {
    fn resource(&mut self, event: Event<'t>, line: usize, depth: usize) -> Result<(), Fault> {
        let outer = self.intake.begin(line);
        let node = self.node(event, line, depth, true)?;
        self.intake.end(node, outer)
    }

    fn next(&mut self) -> Result<Option<(Event<'t>, usize)>, Fault> {
        let event = self.events.next().transpose().map_err(|error| self.syntax_fault(&error))?;
        Ok(event.map(|(event, span)| (event, span.start.line())))
    }

    /// The next value of the open list or mapping, or `None` at its end.
    fn child(&mut self) -> Result<Option<(Event<'t>, usize)>, Fault> {
        loop {
            match self.next()? {
                None | Some((Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _)) => return Ok(None),
                Some((event, line)) if event.is_node() => return Ok(Some((event, line))),
                Some(_) => {}
            }
        }
    }

    /// At the `top`, a list holds resources, which are handed on and not kept.
    fn node(&mut self, event: Event<'t>, line: usize, depth: usize, top: bool) -> Result<Node, Fault> {
        if let Some(anchor) = event.alias_id() {
            let node = self.anchors.get(&anchor).ok_or_else(|| Fault::at(line, "an alias cannot refer to itself"))?;
            if depth + node.depth() > self.limits.nesting_depth {
                return Err(Fault::at(line, self.limits.too_deep()));
            }
            let node = Node { line, ..node.clone() };
            self.charge(&node)?;
            return self.intake.weigh(node.weight()).map(|()| node);
        }
        if let Some(tag) = event.tag().filter(|tag| tag.core_suffix().is_none() && tag.original() != "!") {
            self.intake.spoil(Fault::at(line, format!("the YAML tag {} means nothing here; quote it", tag.original())));
        }
        let anchor = event.anchor_id().filter(|anchor| *anchor != 0);
        let top = top && anchor.is_none();
        let content = match event.scalar() {
            Some((text, style)) => Content::Scalar(self.scalar(text, style, event.tag(), line)),
            None if depth >= self.limits.nesting_depth => return Err(Fault::at(line, self.limits.too_deep())),
            None if matches!(event, Event::SequenceStart { .. }) => Content::List(self.list(depth + 1, top)?.into()),
            None => Content::Map(self.mapping(depth + 1, top)?.into()),
        };
        let node = Node { line, content };
        self.intake.weigh(if event.scalar().is_some() { node.weight() } else { FRAME_WEIGHT })?;
        if let Some(anchor) = anchor {
            self.charge(&node)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn charge(&mut self, copy: &Node) -> Result<(), Fault> {
        let weight = copy.weight();
        self.copied_here += weight;
        self.copied += weight * COPY_COST;
        if self.copied_here > self.limits.resource_bytes {
            Err(Fault::at(copy.line, format!("aliases expand too far: {}", self.limits.resource_too_big())))
        } else if self.copied > self.limits.apply_bytes {
            Err(Fault::at(copy.line, format!("aliases expand too far: {}", self.limits.apply_too_big())))
        } else {
            Ok(())
        }
    }

    fn list(&mut self, depth: usize, top: bool) -> Result<Vec<Node>, Fault> {
        let mut items = Vec::new();
        while let Some((event, line)) = self.child()? {
            if top {
                self.resource(event, line, depth)?;
            } else {
                items.push(self.node(event, line, depth, false)?);
            }
        }
        Ok(items)
    }

    fn mapping(&mut self, depth: usize, top: bool) -> Result<Fields, Fault> {
        let (mut fields, mut merged, mut repeat) = (Fields::new(), Vec::new(), None);
        while let Some((event, line)) = self.child()? {
            let merges = matches!(event.scalar(), Some(("<<", style)) if is_plain(style));
            let key = self.key(event, line, depth)?;
            self.intake.weigh(key.len() + FRAME_WEIGHT)?;
            let Some((event, value_line)) = self.child()? else { break };
            let value = Node { line, ..self.node(event, value_line, depth, top && key == LIST_FIELD)? };
            match value.content {
                Content::List(sources) if merges => merged.extend(sources),
                _ if merges => merged.push(value),
                _ => repeat = repeat.or(node::insert(&mut fields, key, value).err()),
            }
        }
        // A forgotten `---` repeats every key, and the first says it all.
        repeat.into_iter().for_each(|fault| self.intake.spoil(fault));
        for source in merged {
            match source.content {
                Content::Map(inherited) => {
                    inherited.into_fields().into_iter().for_each(|(key, node)| _ = fields.entry(key).or_insert(node));
                }
                _ => self.intake.spoil(Fault::at(source.line, "<< takes a mapping, or a list of them")),
            }
        }
        Ok(fields)
    }

    /// Keys are text, whatever they look like.
    fn key(&mut self, event: Event<'t>, line: usize, depth: usize) -> Result<String, Fault> {
        if let Some((text, style)) = event.scalar().filter(|_| event.anchor_id().is_none_or(|anchor| anchor == 0)) {
            return Ok(self.fill(text, style, line));
        }
        let key = self.node(event, line, depth, false)?.as_str().map(str::to_owned);
        key.ok_or_else(|| Fault::at(line, "a key must be text; put a value that starts with { or [ in quotes"))
    }

    fn fill(&mut self, text: &str, style: ScalarStyle, line: usize) -> String {
        let filled = self.marked.fill(text, !is_plain(style));
        filled.map_err(|reason| self.intake.spoil(Fault::at(line, reason))).unwrap_or_default()
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, tag: Option<&Tag>, line: usize) -> Value {
        let text = self.fill(text, style, line);
        let typed = match tag.map(Tag::core_suffix) {
            Some(suffix) => matches!(suffix, Some("int" | "float" | "bool" | "null")),
            None => is_plain(style),
        };
        typed.then(|| resolve(&text)).flatten().unwrap_or(Value::String(text))
    }

    fn syntax_fault(&self, error: &ScanError) -> Fault {
        let line = error.marker().line();
        // The parser looks ahead, so it may meet its own limit before ours is met.
        if error.info().contains("recursion limit") {
            return Fault::at(line, self.limits.too_deep());
        }
        let badly_indented = |text: &str| text.chars().take_while(|c| c.is_whitespace()).any(|c| c != ' ');
        // The parser blames a tab on the value before it.
        let suspects = if error.info().contains("tab") { usize::MAX } else { 1 };
        if let Some(offset) = self.text.lines().skip(line.saturating_sub(1)).take(suspects).position(badly_indented) {
            return Fault::at(line + offset, "not valid YAML: indent with plain spaces, not tabs or other blanks");
        }
        // Pasted text often reads as the start of a value, so the parser stumbles a line or two later.
        let nearby = (1..).zip(self.text.lines()).take(line).skip(line.saturating_sub(3));
        let pasted = nearby.filter_map(|(line, text)| Some((line, pasting_slip(text)?))).last();
        let info = error.info();
        let (line, reason) = pasted.unwrap_or((line, &info));
        Fault::at(line, format!("not valid YAML: {reason}"))
    }
}

fn pasting_slip(line: &str) -> Option<&'static str> {
    match line.trim_start() {
        text if text.starts_with("```") => Some("remove the ``` lines of Markdown"),
        text if text.starts_with("//") || text.starts_with("/*") => Some("a comment must start with #"),
        text if text.contains(":\u{a0}") => Some("a no-break space follows the colon; type a plain one"),
        _ => None,
    }
}

fn is_plain(style: ScalarStyle) -> bool {
    matches!(style, ScalarStyle::Plain { .. })
}

/// What an unquoted scalar is, if not text. `010` stays text, as YAML's versions disagree about it.
fn resolve(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ => text.strip_prefix('+').unwrap_or(text).parse::<Number>().ok().map(Value::Number),
    }
}

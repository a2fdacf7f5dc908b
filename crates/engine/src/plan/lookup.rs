//! Finds the column that the user means.

use keyjoin_kernel::{Column, Path};

use crate::budget::Budget;
use crate::context::Context;
use crate::error::{Result, Stop, usage};
use crate::input::names::{Name, positions};
use crate::input::{Input, Watch};
use crate::words::{counted, listed, quoted};

/// A column and the name that it goes by.
#[derive(Clone)]
pub(super) struct Named {
    pub name: String,
    pub column: Column,
}

/// Looks names up in one input, and notes which names the answers depend on.
pub(super) struct Lookup<'a> {
    pub input: &'a mut Input,
    pub watch: Watch,
    context: &'a Context<'a>,
}

impl<'a> Lookup<'a> {
    pub fn new(input: &'a mut Input, context: &'a Context) -> Self {
        Self { input, watch: Watch::default(), context }
    }

    /// Tells the input which `columns` the plan reads, and which names it depends on.
    pub fn finish(self, columns: Vec<usize>, budget: &mut Budget) -> Result<()> {
        self.input.check_formulas(&columns)?;
        self.input.keep_columns(columns, budget);
        self.input.watch_for(self.watch, self.context)
    }

    /// The input's columns, in order.
    pub fn all(&self) -> impl Iterator<Item = Named> {
        self.input
            .schema
            .names
            .iter()
            .enumerate()
            .map(|(index, name)| Named { name: name.clone(), column: index.into() })
    }

    /// Has the plan made again once all the input's names are known, unless they are.
    pub fn need_all_names(&self) -> Result<()> {
        if self.input.schema.sampled { Err(Stop::NamesNeeded(self.input.side)) } else { Ok(()) }
    }

    pub fn find(&mut self, name: &Name) -> Result<Named> {
        if let Some(found) = self.try_find(name)? {
            return Ok(found);
        }
        self.need_all_names()?;
        self.input.check_intact(self.context)?;
        let Input { schema, sample, .. } = &*self.input;
        let input = self.input.name();
        match name {
            Name::Text(text) if self.input.is_json() && sample.complete && sample.rows == 0 => {
                Ok(Named { name: text.clone(), column: Column { index: None, path: None } })
            }
            Name::Position(position) => {
                let columns = counted(schema.names.len() as u64, "column");
                let digits = if schema.names.contains(&position.to_string()) {
                    "; a name that is all digits goes in double quotes"
                } else {
                    ""
                };
                usage(format!(
                    "{input} has no column {position}: it has {columns} ({}){digits}",
                    self.input.traits.description
                ))
            }
            Name::Text(text) => {
                let advice = self.advice(text);
                usage(format!(
                    "{input} has no column {}; {advice}\n  its columns are {}",
                    quoted(text),
                    listed(&schema.names)
                ))
            }
        }
    }

    /// What to try for a name that is not there.
    fn advice(&self, text: &str) -> String {
        let Input { schema, sample, side, traits, .. } = &*self.input;
        let head = text
            .split_once('.')
            .map(|(head, _)| head)
            .filter(|head| schema.names.iter().any(|name| name == head));
        match (head, nearest(&schema.names, text), &traits.advice) {
            _ if self.input.is_json() && sample.rows == 1 && sample.complete && head.is_some() => {
                "it is one object, and each record must be an object of its own or an element of a top-level array".to_owned()
            }
            (Some(head), ..) if self.input.may_nest() => format!("no record has that path inside {} (its case matters)", quoted(head)),
            (_, Some(nearest), _) => format!("did you mean {}?", quoted(nearest)),
            (_, _, Some(advice)) => advice.clone(),
            _ if self.input.may_nest() => "a path into nested objects is written a.b".to_owned(),
            _ => format!("keys with different names are written LEFT=RIGHT, and a file without a header needs a position or {}", side.option("columns")),
        }
    }

    /// The column, unless the names known so far lack it.
    pub fn try_find(&mut self, name: &Name) -> Result<Option<Named>> {
        let text = match name {
            Name::Position(position) => return Ok(self.all().nth(position - 1)),
            Name::Text(text) => text,
        };
        self.watch.names.insert(text.clone());
        let found = positions(&self.input.schema.names, text);
        let exact = found.first().copied().filter(|&index| self.input.schema.names[index] == *text);
        if let Some(path) = self.path(text)? {
            return Ok(Some(Named { name: text.clone(), column: Column { index: exact, path: Some(path) } }));
        }
        match found[..] {
            [] => Ok(None),
            [index] => Ok(self.all().nth(index)),
            [first, second, ..] => usage(format!(
                "{}: {} may be column {} or column {}; give its position instead{}",
                self.input.name(),
                quoted(text),
                first + 1,
                second + 1,
                if self.input.may_nest() { "" } else { ", with --header" }
            )),
        }
    }

    /// The way into nested JSON that `text` spells, if some record has a value there.
    fn path(&mut self, text: &str) -> Result<Option<Path>> {
        if !self.input.may_nest() {
            return Ok(None);
        }
        for (dot, _) in text.rmatch_indices('.') {
            self.watch.names.insert(text[..dot].to_owned());
            let [head] = positions(&self.input.schema.names, &text[..dot])[..] else { continue };
            let path = Path { head, steps: text[dot + 1..].split('.').map(str::to_owned).collect() };
            if self.input.has_member(&path, self.context)? {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }
}

/// The name that `wanted` is most likely a slip for.
pub(super) fn nearest<'a>(names: &'a [String], wanted: &str) -> Option<&'a String> {
    let wanted = wanted.to_lowercase();
    let likeness = |name: &'a String| (strsim::jaro_winkler(&name.to_lowercase(), &wanted), name);
    let (likeness, name) = names.iter().map(likeness).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness > 0.7).then_some(name)
}

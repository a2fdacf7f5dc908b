//! Finds the column that the user means by a name, a position or a path.

use keyjoin_formats::input::names::{ColumnName, positions};
use keyjoin_formats::input::{OpenInput, WatchedNames};
use keyjoin_kernel::{Column, Path};
use keyjoin_runtime::error::{Result, usage};
use keyjoin_runtime::words::{counted, listed, quoted};

/// A column of one of a run's inputs. Input 0 is the left, and the right inputs follow in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct InputColumn {
    pub input: usize,
    pub column: Column,
    /// What tells this column from the input's other absent columns, if no record has it.
    absent_name: Option<String>,
}

impl InputColumn {
    pub fn new(input: usize, column: Column) -> Self {
        Self { input, column, absent_name: None }
    }

    /// A column that is null in every row of the input.
    pub fn absent(input: usize, name: &str) -> Self {
        Self { input, column: Column { index: None, path: None }, absent_name: Some(name.to_owned()) }
    }

    /// Whether both are the same column, even if one of them could also be read as a path.
    pub fn is(&self, other: &Self) -> bool {
        self == other
            || (self.input == other.input
                && self.column.index.is_some_and(|_| self.column.index == other.column.index))
    }
}

/// A column with the name that it goes by.
#[derive(Clone, Debug)]
pub(super) struct NamedColumn {
    pub name: String,
    pub source: InputColumn,
}

/// The columns among which a name is looked up: those of one input, or those of the rows that earlier joins give.
#[derive(Clone)]
pub(super) struct Relation {
    /// What messages call it.
    pub name: String,
    pub names: Vec<String>,
    pub sources: Vec<InputColumn>,
    /// The inputs that its columns come from.
    pub inputs: std::ops::Range<usize>,
}

impl Relation {
    pub fn column(&self, position: usize) -> Option<NamedColumn> {
        Some(NamedColumn { name: self.names.get(position)?.clone(), source: self.sources[position].clone() })
    }

    pub fn columns(&self) -> impl Iterator<Item = NamedColumn> {
        (0..self.names.len()).filter_map(|position| self.column(position))
    }
}

/// Something about an input that a plan depends on, and that its sample does not show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MissingFact {
    /// All the member names of the JSON input with this index.
    AllNames(usize),
    /// Whether any record of the input with this index has a value at this path.
    HasPath(usize, Path),
}

/// Looks names up in a run's inputs, and notes what the answers depend on.
pub(super) struct Catalog<'a> {
    pub inputs: &'a [OpenInput],
    /// For each input, the names that would change an answer if a later record turned out to have them.
    pub watches: Vec<WatchedNames>,
    /// The first fact that was needed and not known. Answers from then on may be wrong.
    pub missing: Option<MissingFact>,
}

impl<'a> Catalog<'a> {
    pub fn new(inputs: &'a [OpenInput]) -> Self {
        Self { inputs, watches: vec![WatchedNames::default(); inputs.len()], missing: None }
    }

    /// The columns of one input.
    pub fn relation(&self, input: usize) -> Relation {
        let names = self.inputs[input].schema.names.clone();
        let sources = (0..names.len()).map(|index| InputColumn::new(input, index.into())).collect();
        Relation { name: self.inputs[input].name().to_owned(), names, sources, inputs: input..input + 1 }
    }

    /// The watch on a relation's names. The inputs of a chain are never sampled, so only a lone input needs one.
    pub fn watch(&mut self, relation: &Relation) -> &mut WatchedNames {
        &mut self.watches[relation.inputs.start]
    }

    /// Notes that an answer depends on all of a relation's names, if only a sample of them is known.
    pub fn need_all_names(&mut self, relation: &Relation) {
        if let Some(input) = relation.inputs.clone().find(|&input| self.inputs[input].schema.sampled) {
            self.missing.get_or_insert(MissingFact::AllNames(input));
        }
    }

    /// Finds a column, or fails with advice on what to write instead.
    pub fn find(&mut self, relation: &Relation, name: &ColumnName) -> Result<NamedColumn> {
        if let Some(found) = self.try_find(relation, name)? {
            return Ok(found);
        }
        self.need_all_names(relation);
        let is_empty_json = |&input: &usize| {
            let input = &self.inputs[input];
            input.is_json() && input.sample.complete && input.sample.rows == 0
        };
        match name {
            // JSON without records has no names to check, so any column is taken to be absent from every row.
            ColumnName::Text(text) if let Some(input) = relation.inputs.clone().find(is_empty_json) => {
                Ok(NamedColumn { name: text.clone(), source: InputColumn::absent(input, text) })
            }
            ColumnName::Text(text) => usage(format!(
                "{} has no column {}; {}\n  its columns are {}",
                relation.name,
                quoted(text),
                self.advice(relation, text),
                listed(&relation.names)
            )),
            ColumnName::Position(position) => {
                let mut has = counted(relation.names.len() as u64, "column");
                if let [input] = &self.inputs[relation.inputs.clone()] {
                    has += &format!(" ({})", input.notes.description);
                }
                if relation.names.contains(&position.to_string()) {
                    has += "; a name that is all digits goes in double quotes";
                }
                usage(format!("{} has no column {position}: it has {has}", relation.name))
            }
        }
    }

    fn advice(&self, relation: &Relation, text: &str) -> String {
        let inputs = &self.inputs[relation.inputs.clone()];
        let (first, may_nest) = (&inputs[0], inputs.iter().any(OpenInput::may_nest));
        let is_one_object = first.is_json() && first.sample.rows == 1 && first.sample.complete;
        let head = text.split_once('.').map(|(head, _)| head);
        let head = head.filter(|head| relation.names.iter().any(|name| name == head));
        match (head, nearest(&relation.names, text), &first.notes.advice) {
            (Some(_), ..) if is_one_object && inputs.len() == 1 => {
                "it is one object, and each record must be an object of its own or an element of a top-level array"
                    .to_owned()
            }
            (Some(head), ..) if may_nest => {
                format!("no record has that path inside {} (its case matters)", quoted(head))
            }
            (_, Some(nearest), _) => format!("did you mean {}?", quoted(nearest)),
            (_, _, Some(advice)) if inputs.len() == 1 => advice.clone(),
            _ if may_nest => "a path into nested objects is written a.b".to_owned(),
            _ => format!(
                "keys with different names are written LEFT=RIGHT, and a file without a header needs a position or {}",
                first.side.option("columns")
            ),
        }
    }

    /// Finds a column, or returns `None` if it is not among the names that are known.
    pub fn try_find(&mut self, relation: &Relation, name: &ColumnName) -> Result<Option<NamedColumn>> {
        let text = match name {
            ColumnName::Position(position) => return Ok(relation.column(position - 1)),
            ColumnName::Text(text) => text,
        };
        self.watch(relation).names.insert(text.clone());
        let found = positions(&relation.names, text);
        let exact = found.first().filter(|&&at| relation.names[at] == *text).map(|&at| &relation.sources[at]);
        // In each record, a member that is literally named `a.b` wins over the path.
        if let Some((input, path)) = self.find_path(relation, text)
            && exact.is_none_or(|exact| exact.input == input)
        {
            let column = Column { index: exact.and_then(|exact| exact.column.index), path: Some(path) };
            return Ok(Some(NamedColumn { name: text.clone(), source: InputColumn::new(input, column) }));
        }
        match found[..] {
            [] => Ok(None),
            [position] => Ok(relation.column(position)),
            [first, second, ..] => usage(format!(
                "{}: {} may be column {} or column {}; give its position instead{}",
                relation.name,
                quoted(text),
                first + 1,
                second + 1,
                if self.inputs[relation.inputs.start].may_nest() { "" } else { ", with --header" }
            )),
        }
    }

    /// Reads `text` as a path into nested objects. Returns the input and the path if some record has a value there.
    fn find_path(&mut self, relation: &Relation, text: &str) -> Option<(usize, Path)> {
        for (dot, _) in text.rmatch_indices('.') {
            self.watch(relation).names.insert(text[..dot].to_owned());
            let [position] = positions(&relation.names, &text[..dot])[..] else { continue };
            let InputColumn { input, ref column, .. } = relation.sources[position];
            let path =
                Path { head: column.index?, steps: text[dot + 1..].split('.').map(str::to_owned).collect() };
            match self.inputs[input].has_path(&path) {
                Some(true) => return Some((input, path)),
                Some(false) => {}
                None => _ = self.missing.get_or_insert(MissingFact::HasPath(input, path)),
            }
        }
        None
    }
}

/// The name that `wanted` is most likely a typing mistake for.
pub(super) fn nearest<'a>(names: &'a [String], wanted: &str) -> Option<&'a String> {
    let wanted = wanted.to_lowercase();
    let likeness = |name: &'a String| (strsim::jaro_winkler(&name.to_lowercase(), &wanted), name);
    let (likeness, name) = names.iter().map(likeness).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness > 0.7).then_some(name)
}

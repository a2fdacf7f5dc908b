//! Chooses the columns of an output, and names them.

use std::collections::{HashMap, HashSet};

use keyjoin_formats::input::names::{self, ColumnName, positions};
use keyjoin_kernel::Column;
use keyjoin_kernel::cell::Syntax;
use keyjoin_runtime::error::{Result, usage};
use keyjoin_runtime::words::{listed, quoted};

use super::catalog::{Catalog, InputColumn, NamedColumn, Relation, nearest};
use super::condition::Condition;
use super::spec::JoinSpec;
use crate::options::{ColumnOptions, How};

/// One column of an output.
#[derive(Clone)]
pub(super) struct OutputColumn {
    pub name: String,
    pub source: InputColumn,
    /// The left column whose cell is written where the source's input has no matching row.
    pub fallback: Option<Column>,
    pub role: ColumnRole,
}

/// What an output column is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ColumnRole {
    /// It holds an input's values.
    Data,
    /// It says which sides a row has. It counts as a column of the last input, but reads nothing there.
    Indicator,
    /// It tells a Parquet sink where to fetch the left's columns from, and is not written itself.
    Location,
}

impl From<NamedColumn> for OutputColumn {
    fn from(NamedColumn { name, source }: NamedColumn) -> Self {
        Self { name, source, fallback: None, role: ColumnRole::Data }
    }
}

/// The columns of an output.
#[derive(Clone)]
pub(super) struct OutputColumns {
    pub list: Vec<OutputColumn>,
    /// They are each input's columns in order, so JSON records can keep the order of their own members.
    pub keeps_record_order: bool,
    /// The user has given some of them a name.
    pub renamed: bool,
}

impl OutputColumns {
    fn chosen(list: Vec<OutputColumn>) -> Self {
        Self { list, keeps_record_order: false, renamed: false }
    }

    /// The columns that come from one input.
    pub fn of_input(&self, input: usize) -> impl Iterator<Item = &OutputColumn> {
        self.list.iter().filter(move |column| column.source.input == input && column.role == ColumnRole::Data)
    }
}

fn suffix_of(options: &ColumnOptions) -> &str {
    options.suffix.as_deref().unwrap_or("_right")
}

/// The columns that a join gives by default: the left's, and then the right's without its key.
pub(super) fn merge(spec: &JoinSpec, condition: &Condition, [left, right]: [&Relation; 2]) -> Relation {
    let is_key = |column: &NamedColumn| condition.keys().any(|term| term.right.is(&column.source));
    let from_right =
        right.columns().filter(|column| spec.right.how.writes_right_columns() && !is_key(column));
    let mut list: Vec<OutputColumn> = left.columns().chain(from_right).map(OutputColumn::from).collect();
    add_suffixes(&mut list, suffix_of(&spec.options.columns), right.inputs.start, &HashSet::new());
    let (names, sources) = list.into_iter().map(|column| (column.name, column.source)).unzip();
    Relation { name: format!("the join with {}", right.name), names, sources, inputs: 0..right.inputs.end }
}

/// All the columns of a relation, for a file of its rows as they were read.
pub(super) fn as_read(relation: &Relation, syntax: Syntax, catalog: &mut Catalog) -> OutputColumns {
    // JSON output copies whole records, so it does not depend on their names.
    catalog.watch(relation).all |= syntax != Syntax::Json;
    let mut list: Vec<_> = relation.columns().map(OutputColumn::from).collect();
    number_repeats(&mut list, syntax);
    OutputColumns { list, keeps_record_order: true, renamed: false }
}

/// Chooses the columns of the main output, which the last join writes.
pub(super) struct ColumnChooser<'a, 'c> {
    pub specs: &'a [JoinSpec<'a>],
    pub conditions: &'a [Condition],
    /// The last join's two sides, and the columns that it would give by default.
    pub left: &'a Relation,
    pub right: &'a Relation,
    pub merged: &'a Relation,
    pub catalog: &'a mut Catalog<'c>,
}

impl ColumnChooser<'_, '_> {
    pub fn choose(mut self, syntax: Syntax) -> Result<OutputColumns> {
        let (options, last) = (&self.specs[0].options.columns, self.specs.len());
        let mut columns = match (&options.select, &options.replace) {
            (Some(_), Some(_)) => return usage("--select and --replace cannot be used together"),
            (Some(select), None) => self.select(select)?,
            (None, Some(replace)) => self.replace(replace)?,
            (None, None) => self.all(syntax),
        };
        let unwritten = (1..=last).filter(|&input| !self.how(input).writes_right_columns());
        if let Some(column) = unwritten.flat_map(|input| columns.of_input(input)).next() {
            let name = quoted(&column.name);
            return usage(format!("a semi or anti join writes no right column, such as {name}"));
        }
        if let Some(name) = &options.indicator {
            if columns.list.iter().any(|column| column.name == *name) {
                return usage(format!("--indicator: there is a column {} already", quoted(name)));
            }
            self.catalog.watch(self.left).names.insert(name.clone());
            let source = InputColumn::absent(last, "");
            columns.list.push(OutputColumn {
                name: name.clone(),
                source,
                fallback: None,
                role: ColumnRole::Indicator,
            });
        }
        number_repeats(&mut columns.list, syntax);
        if columns.keeps_record_order {
            let names = columns.of_input(last).map(|column| column.name.clone());
            self.catalog.watch(self.left).names.extend(names);
        }
        Ok(columns)
    }

    /// The kind of the join whose right side is this input.
    fn how(&self, input: usize) -> How {
        self.specs[input - 1].right.how
    }

    /// The name that a column has in its own input, before any suffix.
    fn own_name(&self, source: &InputColumn) -> Option<&String> {
        self.catalog.inputs[source.input].schema.names.get(source.column.index?)
    }

    fn all(&mut self, syntax: Syntax) -> OutputColumns {
        let (how, has_fill) = (self.how(self.specs.len()), self.specs[0].options.columns.fill.is_some());
        let from_right = &self.merged.sources[self.left.names.len()..];
        let right_names: Vec<String> =
            from_right.iter().filter_map(|source| self.own_name(source).cloned()).collect();
        let left = self.catalog.watch(self.left);
        left.all |= syntax != Syntax::Json || (has_fill && how.keeps_right());
        // A left member that turns up late must not have the name of a column from the right.
        left.names.extend(right_names);
        self.catalog.watch(self.right).all |= how.writes_right_columns();
        OutputColumns {
            keeps_record_order: true,
            ..OutputColumns::chosen(self.merged.columns().map(Into::into).collect())
        }
    }

    fn add_right_suffixes(&self, list: &mut [OutputColumn], aliases: &HashSet<String>) {
        let suffix = suffix_of(&self.specs[0].options.columns);
        (1..=self.specs.len()).for_each(|input| add_suffixes(list, suffix, input, aliases));
    }

    fn replace(&mut self, replace: &str) -> Result<OutputColumns> {
        self.catalog.watch(self.left).all = true;
        let mut list: Vec<OutputColumn> = self.catalog.relation(0).columns().map(Into::into).collect();
        for (old, new) in names::pairs(replace, "--replace")? {
            let old = self.catalog.find(self.left, &old)?;
            let is_left_column = |&index: &usize| old.source.input == 0 && list[index].source.input == 0;
            let Some(index) = old.source.column.index.filter(is_left_column) else {
                return usage(format!(
                    "--replace takes each of the left's top-level columns once; {} is not one",
                    quoted(&old.name)
                ));
            };
            list[index] = self.replacement(old, &new)?;
        }
        self.add_right_suffixes(&mut list, &HashSet::new());
        Ok(OutputColumns::chosen(list))
    }

    /// Finds the right column `new` that takes the place of the left column `old`.
    fn replacement(&mut self, old: NamedColumn, new: &ColumnName) -> Result<OutputColumn> {
        let conditions = self.conditions;
        let is_joined_on_old =
            |input: usize| conditions[input - 1].terms.iter().any(|term| term.left.is(&old.source));
        let mut holders = Vec::new();
        for input in 1..=self.specs.len() {
            holders.extend(self.catalog.try_find(&self.catalog.relation(input), new)?);
        }
        // Each preference narrows the choice, unless it would leave nothing.
        let preferences: [&dyn Fn(&InputColumn) -> bool; 4] = [
            &|source| self.how(source.input).writes_right_columns(),
            &|source| is_joined_on_old(source.input),
            &|source| !conditions[source.input - 1].keys().any(|term| term.right.is(source)),
            &|source| matches!(new, ColumnName::Position(_)) && source.input == conditions.len(),
        ];
        for is_preferred in preferences {
            if holders.iter().any(|holder| is_preferred(&holder.source)) {
                holders.retain(|holder| is_preferred(&holder.source));
            }
        }
        let found = match &holders[..] {
            [] => {
                let input = (1..=conditions.len()).find(|&input| is_joined_on_old(input));
                self.catalog.find(&self.catalog.relation(input.unwrap_or(conditions.len())), new)?
            }
            [only] => only.clone(),
            [first, second, ..] => {
                let [a, b] = [first, second].map(|holder| self.catalog.inputs[holder.source.input].name());
                return usage(format!(
                    "--replace: both {a} and {b} have a column {} that could replace {}; choose the output's \
                     columns with --select instead\n  the columns are {}",
                    quoted(&first.name),
                    quoted(&old.name),
                    listed(&self.merged.names)
                ));
            }
        };
        // Without a match, a key is blanked, since it is an id that could not be looked up. Other cells keep their value.
        let keeps_own_value = !(1..=conditions.len()).any(is_joined_on_old)
            && self.specs[0].options.columns.fill.is_none()
            && self.how(found.source.input).keeps_unmatched_left();
        Ok(OutputColumn { fallback: keeps_own_value.then_some(old.source.column), ..found.into() })
    }

    fn select(&mut self, select: &str) -> Result<OutputColumns> {
        let output_names: HashSet<&str> = self.merged.names.iter().map(String::as_str).collect();
        let (mut list, mut aliases) = (Vec::new(), HashSet::new());
        for item in names::split(select, ",", "--select")? {
            let item = item.trim();
            let (source, alias) = match names::split(item, " as ", "--select")?[..] {
                [_, .., alias] if !output_names.contains(item) => {
                    (item[..item.len() - alias.len() - " as ".len()].trim(), Some(alias))
                }
                _ => (item, None),
            };
            let mut column = match source.split_once('.').filter(|_| !output_names.contains(source)) {
                Some(("left", name)) => {
                    self.catalog.find(self.left, &ColumnName::parse(name, "--select")?)?
                }
                Some(("right", name)) => self.find_in_rights(&ColumnName::parse(name, "--select")?)?,
                _ => self.find_in_output(source)?,
            };
            if let Some(alias) = alias {
                column.name = names::unquoted(alias);
                aliases.insert(column.name.clone());
            }
            list.push(column.into());
        }
        self.add_right_suffixes(&mut list, &aliases);
        Ok(OutputColumns { renamed: !aliases.is_empty(), ..OutputColumns::chosen(list) })
    }

    /// Finds a column of the last right input or, if that has none of this name, of the latest earlier one that has.
    fn find_in_rights(&mut self, name: &ColumnName) -> Result<NamedColumn> {
        if let Some(found) = self.catalog.try_find(self.right, name)? {
            return Ok(found);
        }
        let earlier = self.left.sources.iter().filter(|source| source.input > 0);
        let (names, sources): (Vec<_>, Vec<_>) =
            earlier.filter_map(|source| Some((self.own_name(source)?.clone(), source))).unzip();
        match name.text().and_then(|text| positions(&names, text).pop()) {
            Some(index) => Ok(NamedColumn { name: names[index].clone(), source: sources[index].clone() }),
            None => self.catalog.find(self.right, name),
        }
    }

    /// Finds a column by its name or position in the default output, or else by its name on either side.
    fn find_in_output(&mut self, typed: &str) -> Result<NamedColumn> {
        let (name, merged) = (ColumnName::parse(typed, "--select")?, self.merged);
        match &name {
            ColumnName::Position(position) => {
                self.catalog.need_all_names(self.left);
                if let Some(found) = merged.column(position - 1) {
                    return Ok(found);
                }
            }
            ColumnName::Text(text) => {
                // A member that turned up late, with this name or without its suffix, would change the answer.
                let suffix = suffix_of(&self.specs[0].options.columns);
                let stem = text.rsplit_once(suffix).map_or(&text[..], |(stem, _)| stem);
                self.catalog.watch(self.left).names.extend([text.clone(), stem.to_owned()]);
                self.catalog.watch(self.right).names.extend((stem != text).then(|| text.clone()));
                match positions(&merged.names, text)[..] {
                    [] => {}
                    [position] => return Ok(merged.column(position).expect("it was just found")),
                    _ => {
                        return usage(format!(
                            "--select: several columns are named {}; write left.N or right.N with its position",
                            quoted(typed)
                        ));
                    }
                }
                // It may be a path, or the right's key.
                for relation in [self.left, self.right] {
                    if let Some(found) = self.catalog.try_find(relation, &name)? {
                        return Ok(found);
                    }
                }
            }
        }
        self.catalog.need_all_names(self.right);
        self.catalog.need_all_names(self.left);
        let advice = match nearest(&merged.names, typed) {
            Some(nearest) if nearest == typed => {
                "; a name that is all digits goes in double quotes".to_owned()
            }
            Some(nearest) => format!("; did you mean {}?", quoted(nearest)),
            None => String::new(),
        };
        let (typed, names) = (quoted(typed), listed(&merged.names));
        usage(format!("--select: there is no column {typed}{advice}\n  the columns are {names}"))
    }
}

/// Adds the suffix to each column of `input` whose name a column of an earlier input has. A name among the user's
/// `aliases` stays as it is.
fn add_suffixes(columns: &mut [OutputColumn], suffix: &str, input: usize, aliases: &HashSet<String>) {
    let earlier = columns.iter().filter(|column| column.source.input < input);
    let taken: HashSet<String> = earlier.map(|column| column.name.clone()).collect();
    let mut used: HashSet<String> = columns.iter().map(|column| column.name.clone()).collect();
    for column in columns {
        if column.source.input == input && taken.contains(&column.name) && !aliases.contains(&column.name) {
            let stem = format!("{}{suffix}", column.name);
            let numbered = (2..).map(|number| format!("{stem}{number}"));
            column.name = first_unused(std::iter::once(stem.clone()).chain(numbered), &mut used);
        }
    }
}

/// Numbers the names that repeat, in every format but delimited text, which alone can hold a name twice.
fn number_repeats(columns: &mut [OutputColumn], syntax: Syntax) {
    if let Syntax::Delimited(_) = syntax {
        return;
    }
    let mut used: HashSet<String> = columns.iter().map(|column| column.name.clone()).collect();
    let mut seen = HashMap::new();
    for column in columns {
        let times = seen.entry(column.name.clone()).and_modify(|times| *times += 1).or_insert(1);
        if *times > 1 {
            column.name =
                first_unused((*times..).map(|number| format!("{}_{number}", column.name)), &mut used);
        }
    }
}

fn first_unused(mut candidates: impl Iterator<Item = String>, used: &mut HashSet<String>) -> String {
    candidates.find(|name| used.insert(name.clone())).expect("the candidates never end")
}

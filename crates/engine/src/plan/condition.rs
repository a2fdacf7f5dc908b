//! Resolves a join's condition: which columns are compared, by which rules, and with which matcher.

use std::sync::Arc;

use keyjoin_formats::input::names::ColumnName;
use keyjoin_kernel::key::{KeyColumn, KeyRules};
use keyjoin_kernel::matcher::{AsOf, Equality, Matcher, Selection};
use keyjoin_runtime::error::Result;
use keyjoin_runtime::words::quoted;

use super::catalog::{Catalog, InputColumn, NamedColumn, Relation};
use super::comparison::{ComparedColumn, Comparison};
use super::spec::JoinSpec;
use crate::options::{How, Keep};

/// What the rows of one join are matched on.
pub(super) struct Condition {
    /// The terms that must be equal, and then those that the matcher compares by order.
    pub terms: Vec<Term>,
    pub matcher: Arc<dyn Matcher>,
    /// The condition in words, for `--explain`.
    pub description: String,
}

/// A left and a right column that are compared with each other.
pub(super) struct Term {
    pub is_ordinal: bool,
    pub is_binary: bool,
    pub left: InputColumn,
    pub right: InputColumn,
    /// The rules for `left`, for `right`, and for every other column that can stand in for `left`. In a row that an
    /// earlier right or full join wrote without a left row, that join's right key stands in the left key's column.
    rules: Vec<(InputColumn, KeyRules)>,
}

impl Term {
    /// How one of the term's columns is read. Each obeys the options of its own input.
    pub fn key_column(&self, source: &InputColumn) -> KeyColumn {
        let (_, rules) = self.rules.iter().find(|(own, _)| own == source).expect("the term has this column");
        KeyColumn { column: source.column.clone(), rules: rules.clone() }
    }
}

impl Condition {
    /// Resolves the condition of the join that follows the `earlier` ones.
    pub fn new(
        specs: &[JoinSpec],
        earlier: &[Self],
        [left, right]: [&Relation; 2],
        catalog: &mut Catalog,
    ) -> Result<Self> {
        let spec = &specs[earlier.len()];
        let mut resolve = |(in_left, in_right): &(ColumnName, ColumnName), is_ordinal| -> Result<_> {
            let pair = [catalog.find(left, in_left)?, catalog.find(right, in_right)?];
            let names = pair.each_ref().map(|column| quoted(&column.name));
            Ok((term(specs, earlier, pair, is_ordinal, catalog)?, names))
        };
        let (mut terms, mut description) = (Vec::new(), String::new());
        for names in &spec.keys {
            let (term, [left, right]) = resolve(names, false)?;
            description += &format!(" {} {left} = {right}", if terms.is_empty() { "on" } else { "and" });
            terms.push(term);
        }
        if let Some(names) = &spec.as_of {
            let (term, [left, right]) = resolve(names, true)?;
            description += &format!(", as of {left} by {right}");
            terms.push(term);
        }
        Ok(Self { terms, matcher: matcher(spec), description })
    }

    /// The terms that must be equal.
    pub fn keys(&self) -> impl Iterator<Item = &Term> {
        self.terms.iter().filter(|term| !term.is_ordinal)
    }

    /// The right key that stands in a left column, in a row that has no left row.
    pub fn stand_in(&self, left: &InputColumn) -> Option<&InputColumn> {
        self.keys().find(|term| term.left.is(left)).map(|term| &term.right)
    }
}

fn matcher(spec: &JoinSpec) -> Arc<dyn Matcher> {
    if spec.as_of.is_some() {
        return Arc::new(AsOf {
            direction: spec.options.direction.unwrap_or_default(),
            tolerance: spec.tolerance.map_or(u128::MAX, |tolerance| tolerance.distance),
        });
    }
    Arc::new(Equality(match (spec.options.keep, spec.right.how) {
        (Some(Keep::First), _) => Selection::First,
        (Some(Keep::Last), _) => Selection::Last,
        (None, How::Semi | How::Anti) => Selection::Any,
        (None, _) => Selection::All,
    }))
}

fn term(
    specs: &[JoinSpec],
    earlier: &[Condition],
    [left, right]: [NamedColumn; 2],
    is_ordinal: bool,
    catalog: &Catalog,
) -> Result<Term> {
    let right_joins = earlier.iter().zip(specs).filter(|(_, spec)| spec.right.how.keeps_right());
    let stand_ins = right_joins.filter_map(|(condition, _)| condition.stand_in(&left.source));
    let stand_ins = stand_ins.map(|source| NamedColumn { name: left.name.clone(), source: source.clone() });
    let all: Vec<NamedColumn> = [left.clone(), right.clone()].into_iter().chain(stand_ins).collect();
    let compared = |NamedColumn { name, source }: &NamedColumn| {
        let input = &catalog.inputs[source.input];
        ComparedColumn {
            name: format!("the column {} of {}", quoted(name), input.name()),
            value_type: input.value_type(&source.column),
            read: specs[0].options.read_options(source.input),
        }
    };
    let columns: Vec<ComparedColumn> = all.iter().map(compared).collect();
    let comparison = Comparison::new(&columns, specs[0].options.keys)?;
    let rules = all.into_iter().zip(&columns).map(|(named, column)| {
        let rules = if is_ordinal { comparison.ordinal_rules(column) } else { comparison.key_rules(column) };
        Ok((named.source, rules?))
    });
    let rules = rules.collect::<Result<_>>()?;
    Ok(Term { is_ordinal, is_binary: comparison.is_binary, left: left.source, right: right.source, rules })
}

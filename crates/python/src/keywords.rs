//! Reads Python's values out of a call's keyword arguments. Text is parsed by the functions that the command uses.

use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;

use keyjoin::Error;
use keyjoin::parse::values::{self, Choices};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyMapping, PyString};

use crate::failure;

pub fn usage_error(message: impl Into<String>) -> PyErr {
    failure::raised(Error::Usage(message.into()))
}

/// The keyword arguments of one call.
pub struct Keywords<'py>(pub Bound<'py, PyDict>);

impl<'py> Keywords<'py> {
    /// Returns `None` for a keyword that is absent, or whose value is Python's `None`.
    fn get(&self, keyword: &str) -> PyResult<Option<Argument<'py>>> {
        let value = self.0.get_item(keyword)?.filter(|value| !value.is_none());
        Ok(value.map(|value| Argument { keyword: keyword.to_owned(), value }))
    }

    pub fn flag(&self, keyword: &str) -> PyResult<bool> {
        Ok(self.one(keyword, Argument::boolean)? == Some(true))
    }

    /// Reads a keyword that has a single value.
    pub fn one<T>(&self, keyword: &str, read: impl Fn(&Argument<'py>) -> PyResult<T>) -> PyResult<Option<T>> {
        self.get(keyword)?.as_ref().map(read).transpose()
    }

    /// Reads a keyword that has a single value or a list of values.
    pub fn many<T>(&self, keyword: &str, read: impl Fn(&Argument<'py>) -> PyResult<T>) -> PyResult<Vec<T>> {
        let Some(argument) = self.get(keyword)? else { return Ok(Vec::new()) };
        argument.items()?.unwrap_or_else(|| vec![argument]).iter().map(read).collect()
    }

    /// Reads a keyword that has one value for all of a side's inputs, or a list with a value for each.
    pub fn per_input<T>(
        &self,
        keyword: &str,
        inputs: usize,
        read: impl Fn(&Argument<'py>) -> PyResult<T>,
    ) -> PyResult<Vec<T>> {
        let items = self.one(keyword, Argument::items)?.flatten();
        if inputs > 1 && items.is_some_and(|items| items.len() != inputs) {
            return Err(usage_error(format!(
                "a list for `{keyword}` needs one item for each of the {inputs} right inputs"
            )));
        }
        self.many(keyword, read)
    }

    /// Works like `per_input`, for a value that can itself be a list of columns. With only one input, a list is
    /// read as the columns of that input.
    pub fn columns_per_input(
        &self,
        keyword: &str,
        inputs: usize,
        read: impl Fn(&Argument<'py>) -> PyResult<String>,
    ) -> PyResult<Vec<String>> {
        if inputs > 1 {
            self.per_input(keyword, inputs, read)
        } else {
            self.one(keyword, read).map(Vec::from_iter)
        }
    }
}

/// A keyword's value, or an item of it.
pub struct Argument<'py> {
    pub keyword: String,
    pub value: Bound<'py, PyAny>,
}

impl<'py> Argument<'py> {
    fn is_a(&self, module: &str, class: &str) -> PyResult<bool> {
        self.value.is_instance(&self.value.py().import(module)?.getattr(class)?)
    }

    fn part(&self, value: Bound<'py, PyAny>) -> Self {
        Self { keyword: self.keyword.clone(), value }
    }

    fn wrong_type(&self) -> PyErr {
        PyTypeError::new_err(format!("`{}` cannot take {:?}", self.keyword, self.value))
    }

    /// The items of a list, or of any other collection that is neither text nor a mapping.
    fn items(&self) -> PyResult<Option<Vec<Self>>> {
        let is_text = self.value.is_instance_of::<PyString>() || self.value.is_instance_of::<PyBytes>();
        if is_text || self.value.cast::<PyMapping>().is_ok() || !self.is_a("collections.abc", "Collection")? {
            return Ok(None);
        }
        self.value.try_iter()?.map(|item| Ok(self.part(item?))).collect::<PyResult<_>>().map(Some)
    }

    /// The keys and values of a mapping.
    fn pairs(&self) -> PyResult<Option<Vec<(Self, Self)>>> {
        let Ok(mapping) = self.value.cast::<PyMapping>() else { return Ok(None) };
        let pairs: Vec<(Bound<PyAny>, Bound<PyAny>)> = mapping.items()?.extract()?;
        Ok(Some(pairs.into_iter().map(|(key, value)| (self.part(key), self.part(value))).collect()))
    }

    pub fn boolean(&self) -> PyResult<bool> {
        let Self { keyword, value } = self;
        let boolean = value.cast::<PyBool>().map(|boolean| boolean.is_true());
        boolean.map_err(|_| PyTypeError::new_err(format!("`{keyword}` takes True or False, not {value:?}")))
    }

    /// A string, or a number as Python prints it.
    pub fn text(&self) -> PyResult<String> {
        if self.value.is_instance_of::<PyString>() {
            self.value.extract()
        } else if !self.value.is_instance_of::<PyBool>() && self.is_a("numbers", "Real")? {
            self.value.str()?.extract()
        } else {
            Err(self.wrong_type())
        }
    }

    pub fn parsed<T, E: Display>(&self, parse: impl Fn(&str) -> Result<T, E>) -> PyResult<T> {
        let text = self.text()?;
        parse(&text).map_err(|advice| self.invalid(&text, format_args!(": {advice}")))
    }

    pub fn choice<T: Copy>(&self, choices: Choices<T>) -> PyResult<T> {
        let text = self.text()?;
        choices.find(&text).ok_or_else(|| {
            let words = Vec::from_iter(choices.words()).join(", ");
            self.invalid(&text, format_args!(" [possible values: {words}]"))
        })
    }

    fn invalid(&self, text: &str, advice: impl Display) -> PyErr {
        usage_error(format!("invalid value '{text}' for `{}`{advice}", self.keyword))
    }

    pub fn path(&self) -> PyResult<PathBuf> {
        let decoded = self.value.py().import("os")?.call_method1("fsdecode", (&self.value,));
        let path: OsString = decoded.map_err(|_| self.wrong_type())?.extract()?;
        if path.is_empty() { Err(self.invalid("", ": give a path")) } else { Ok(path.into()) }
    }

    /// A number, a duration as text, or a `timedelta`.
    pub fn distance(&self) -> PyResult<String> {
        if !self.is_a("datetime", "timedelta")? {
            return self.text();
        }
        // The resolution of a `timedelta` is one microsecond.
        Ok(format!("{}us", self.value.floor_div(self.value.getattr("resolution")?)?))
    }

    /// Spark's settings: a mapping, or `name=value` strings.
    pub fn settings(&self) -> PyResult<Vec<(String, String)>> {
        let Some(pairs) = self.pairs()? else {
            let items = self.items()?.unwrap_or_else(|| vec![self.part(self.value.clone())]);
            return items.iter().map(|item| item.parsed(values::setting)).collect();
        };
        let setting = |(name, value): &(Self, Self)| {
            let text = match value.value.cast::<PyBool>() {
                Ok(boolean) => boolean.is_true().to_string(),
                Err(_) => value.value.str()?.extract()?,
            };
            Ok((name.text()?, text))
        };
        pairs.iter().map(setting).collect()
    }

    /// Returns columns in the syntax that `Options` takes. A string is assumed to have that syntax already. The
    /// items of a list are plain names, which are quoted as needed.
    pub fn columns(&self) -> PyResult<String> {
        self.names(&[',', '"'])
    }

    /// Like `columns`, but a mapping pairs left columns with right ones.
    pub fn keys(&self) -> PyResult<String> {
        const SPECIAL: &[char] = &[',', '"', '='];
        let Some(pairs) = self.pairs()? else { return self.names(SPECIAL) };
        let pair =
            |(left, right): &(Self, Self)| Ok(format!("{}={}", left.name(SPECIAL)?, right.name(SPECIAL)?));
        Ok(pairs.iter().map(pair).collect::<PyResult<Vec<_>>>()?.join(","))
    }

    fn names(&self, special: &[char]) -> PyResult<String> {
        let Some(items) = self.items()? else { return self.text() };
        Ok(items.iter().map(|item| item.name(special)).collect::<PyResult<Vec<_>>>()?.join(","))
    }

    /// Returns a column's position or name. A name is quoted if it would otherwise be misread, as "2" or "a,b"
    /// would.
    fn name(&self, special: &[char]) -> PyResult<String> {
        let text = self.text()?;
        let is_like_position = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let is_misread = is_like_position || text != text.trim() || text.contains(special);
        let needs_quotes = is_misread && self.value.is_instance_of::<PyString>();
        Ok(if needs_quotes { format!("\"{}\"", text.replace('"', "\"\"")) } else { text })
    }
}

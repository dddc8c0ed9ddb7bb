//! One node of a model, with its operands and its attributes.

use wootz_core::invalid;

use super::body::{Attribute, Body, Node};
use super::data;
use super::operators::Operator;
use super::symbol::Symbol;
use super::trace::{Item, Trace};
use crate::{DType, Error, Result};

pub struct Call<'a> {
    pub trace: &'a Trace<'a>,
    pub node: &'a Node,
    pub inputs: Vec<Option<Item>>,
}

pub fn unsupported(what: impl std::fmt::Display) -> Error {
    invalid!("{what} is not supported")
}

pub fn count(number: i64) -> Result<usize> {
    usize::try_from(number).map_err(|_| invalid!("a size or a count is {number}"))
}

pub fn counts(numbers: &[i64]) -> Result<Vec<usize>> {
    numbers.iter().map(|&number| count(number)).collect()
}

impl<'a> Call<'a> {
    pub fn run(&self) -> Result<Vec<Item>> {
        match self.node.operator {
            Operator::Unary(op) => Ok(vec![self.input(0)?.apply(op)?.into()]),
            Operator::Binary(op) => Ok(vec![self.input(0)?.binary(op, self.input(1)?)?.into()]),
            Operator::One(function) => Ok(vec![function(self)?.into()]),
            Operator::Many(function) => Ok(function(self)?.into_iter().map(Into::into).collect()),
            Operator::Items(function) => function(self),
        }
    }

    pub fn tensor(&self, item: &Item) -> Result<Symbol<'a>> {
        match item {
            Item::Tensor(value) => Ok(self.trace.symbol(*value)),
            Item::Sequence(_) => Err(Error::Type("an operand is a sequence, not a tensor".into())),
        }
    }

    pub fn item(&self, position: usize) -> Result<&Item> {
        self.inputs
            .get(position)
            .and_then(Option::as_ref)
            .ok_or_else(|| invalid!("it needs input {position}"))
    }

    pub fn input(&self, position: usize) -> Result<Symbol<'a>> {
        self.tensor(self.item(position)?)
    }

    pub fn optional(&self, position: usize) -> Result<Option<Symbol<'a>>> {
        self.item(position).ok().map(|item| self.tensor(item)).transpose()
    }

    /// At least one.
    pub fn all(&self) -> Result<Vec<Symbol<'a>>> {
        (0..self.inputs.len().max(1)).map(|position| self.input(position)).collect()
    }

    pub fn wants(&self, output: usize) -> bool {
        self.node.outputs.get(output).is_some_and(Option::is_some)
    }

    pub fn attribute(&self, name: &str) -> Option<&'a Attribute> {
        self.node.attributes.iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }

    fn listed<T>(
        &self,
        name: &str,
        list: impl Fn(&'a Attribute) -> Option<&'a Vec<T>>,
    ) -> Result<Option<&'a [T]>> {
        let wrong = || invalid!("its attribute {name} has the wrong type");
        self.attribute(name)
            .map(|value| list(value).map(Vec::as_slice).ok_or_else(wrong))
            .transpose()
    }

    pub fn integers(&self, name: &str) -> Result<Option<&'a [i64]>> {
        self.listed(
            name,
            |value| if let Attribute::Integers(list) = value { Some(list) } else { None },
        )
    }

    pub fn reals(&self, name: &str) -> Result<Option<&'a [f64]>> {
        self.listed(
            name,
            |value| if let Attribute::Reals(list) = value { Some(list) } else { None },
        )
    }

    pub fn texts(&self, name: &str) -> Result<Option<&'a [String]>> {
        self.listed(
            name,
            |value| if let Attribute::Texts(list) = value { Some(list) } else { None },
        )
    }

    pub fn given_integer(&self, name: &str) -> Result<Option<i64>> {
        Ok(self.integers(name)?.and_then(<[_]>::first).copied())
    }

    pub fn integer(&self, name: &str, usual: i64) -> Result<i64> {
        Ok(self.given_integer(name)?.unwrap_or(usual))
    }

    pub fn size(&self, name: &str) -> Result<usize> {
        count(self.given_integer(name)?.ok_or_else(|| missing(name))?)
    }

    pub fn flag(&self, name: &str, usual: bool) -> Result<bool> {
        Ok(self.integer(name, usual.into())? != 0)
    }

    pub fn real(&self, name: &str, usual: f64) -> Result<f64> {
        Ok(self.reals(name)?.and_then(<[_]>::first).copied().unwrap_or(usual))
    }

    /// One of `choices`, and by default the first.
    pub fn choice(&self, name: &str, choices: &[&'static str]) -> Result<&'static str> {
        let Some(given) = self.texts(name)?.and_then(<[_]>::first) else { return Ok(choices[0]) };
        let found = choices.iter().find(|choice| choice.eq_ignore_ascii_case(given));
        found.copied().ok_or_else(|| unsupported(format_args!("the {name} {given:?}")))
    }

    pub fn dtype(&self, name: &str) -> Result<Option<DType>> {
        let number = self.given_integer(name)?.filter(|&number| number != 0);
        number.map(|number| data::dtype(number).map_err(unsupported)).transpose()
    }

    pub fn body(&self, name: &str) -> Result<&'a Body> {
        if let Some(Attribute::Body(body)) = self.attribute(name) {
            Ok(body)
        } else {
            Err(missing(name))
        }
    }

    /// What older opsets have as an attribute, and newer ones as an input.
    pub fn list(&self, name: &str, position: usize) -> Result<Option<Vec<i64>>> {
        match self.integers(name)? {
            Some(list) => Ok(Some(list.into())),
            None => self.optional(position)?.map(Symbol::integers).transpose(),
        }
    }

    pub fn required_list(&self, name: &str, position: usize) -> Result<Vec<i64>> {
        self.list(name, position)?.ok_or_else(|| invalid!("it needs its {name}"))
    }

    /// The attribute `axis`, as one of `x`.
    pub fn axis(&self, x: Symbol<'_>, usual: i64) -> Result<usize> {
        x.axis(self.integer("axis", usual)?)
    }
}

pub fn missing(name: &str) -> Error {
    invalid!("it needs the attribute {name}")
}

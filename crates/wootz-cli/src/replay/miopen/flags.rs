//! A command's flags, each of which takes one value.

use std::str::FromStr;

use super::super::layers::Order;
use super::super::{choice, number};
use crate::error::{Result, bad_input};

/// Each flag's letter, its long name and its default.
pub type Table = &'static [(&'static str, &'static str, &'static str)];

const COMMON: Table = &[
    ("F", "forw", "0"),
    ("V", "verify", "1"),
    ("t", "time", "0"),
    ("w", "wall", "0"),
    ("i", "iter", "10"),
];

pub struct Flags<'a>(Vec<(&'static str, &'static str, &'a str)>);

impl<'a> Flags<'a> {
    pub fn parse(table: Table, arguments: &[&'a str]) -> Result<Self> {
        let (mut flags, mut words) = (Self([table, COMMON].concat()), arguments.iter());
        while let Some(word) = words.next() {
            let (name, joined) =
                word.split_once('=').map_or((*word, None), |(name, value)| (name, Some(value)));
            let is_named = |flag: &&mut (&str, &str, &'a str)| match name.strip_prefix("--") {
                Some(long) => flag.1.eq_ignore_ascii_case(long),
                None => name.strip_prefix('-') == Some(flag.0),
            };
            let flag = flags
                .0
                .iter_mut()
                .find(is_named)
                .ok_or_else(|| bad_input!("unknown flag {name:?}"))?;
            flag.2 = joined
                .or_else(|| words.next().copied())
                .ok_or_else(|| bad_input!("{name} has no value"))?;
        }
        Ok(flags)
    }

    pub fn text(&self, long: &str) -> &'a str {
        self.0.iter().find(|flag| flag.1 == long).map_or("", |flag| flag.2)
    }

    pub fn number<T: FromStr>(&self, long: &str) -> Result<T> {
        number(&format!("--{long}"), self.text(long))
    }

    /// It is at least `least`, and fits the driver's `int`.
    pub fn count(&self, long: &str, least: usize) -> Result<usize> {
        match self.number::<u32>(long)? as usize {
            count if count < least => Err(bad_input!("--{long} must be at least {least}")),
            count => Ok(count),
        }
    }

    pub fn switch(&self, long: &str) -> Result<bool> {
        Ok(self.number::<u8>(long)? != 0)
    }

    pub fn choice<T: Copy>(&self, long: &str, table: &[(&str, T)]) -> Result<T> {
        choice(&format!("--{long}"), self.text(long), table)
    }

    /// Such as `in_d`, `in_h` and `in_w`, or the last two.
    pub fn spatial(&self, stem: &str, axes: usize, least: usize) -> Result<Vec<usize>> {
        ["d", "h", "w"][3 - axes..]
            .iter()
            .map(|axis| self.count(&format!("{stem}_{axis}"), least))
            .collect()
    }

    /// The padding of each side, as `--pad_mode` has it.
    pub fn padding(
        &self,
        sizes: &[usize],
        taps: &[usize],
        strides: &[usize],
    ) -> Result<Vec<[isize; 2]>> {
        let given = self.spatial("pad", sizes.len(), 0)?;
        let same = |axis: usize| {
            let rest = Some(sizes[axis] % strides[axis]).filter(|&rest| rest > 0);
            taps[axis].saturating_sub(rest.unwrap_or(strides[axis])) / 2
        };
        let modes: [(_, &dyn Fn(usize) -> usize); 3] =
            [("default", &|axis| given[axis]), ("same", &same), ("valid", &|_| 0)];
        let amount = self.choice("pad_mode", &modes)?;
        Ok((0..sizes.len()).map(|axis| [amount(axis) as isize; 2]).collect())
    }

    /// Those of these passes that the bits of `--forw` ask for.
    pub fn wanted<T>(&self, passes: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
        let bits = self.count("forw", 0)?;
        if bits > 7 {
            return Err(bad_input!("--forw is from 0 to 7, not {bits}"));
        }
        let is_wanted = |&(bit, _): &(usize, T)| bits == 0 || bits >> bit & 1 == 1;
        Ok(passes.into_iter().enumerate().filter(is_wanted).map(|(_, pass)| pass).collect())
    }
}

/// A layout such as NHWC, by default channels-first.
pub fn order(layout: &str, rank: usize) -> Result<Order> {
    let axes = if rank == 5 { "NCDHW" } else { "NCHW" };
    let layout = if layout.is_empty() { axes.into() } else { layout.to_ascii_uppercase() };
    let order: Option<Order> = layout.chars().map(|axis| axes.find(axis)).collect();
    let is_whole =
        |order: &Order| order.len() == rank && (0..rank).all(|axis| order.contains(&axis));
    order.filter(is_whole).ok_or_else(|| bad_input!("the layout {layout:?} is no order of {axes}"))
}

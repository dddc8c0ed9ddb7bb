//! Problem descriptors: keys with numbers, as in `mb2ic3ih8`, and dimensions, as in `2x3x8`.

use std::collections::HashMap;

use super::super::number;
use crate::error::{Result, bad_input};

/// No sum or product of a few such numbers overflows.
const LARGEST: i64 = 1 << 30;

pub fn dimensions(text: &str) -> Result<Vec<usize>> {
    text.split('x').map(|extent| number("an extent", extent)).collect()
}

pub struct Keys<'a>(HashMap<&'a str, &'a str>);

/// One spatial axis of a window.
#[derive(Clone, Copy)]
pub struct Axis {
    pub inputs: usize,
    pub taps: usize,
    pub stride: usize,
    /// 1 is dense.
    pub dilation: usize,
    /// Either side may be negative.
    pub padding: [isize; 2],
}

impl<'a> Keys<'a> {
    /// `spatial` has the first letters of the keys that end in d, h or w.
    pub fn parse(mut text: &'a str, plain: &[&str], spatial: &str) -> Result<Self> {
        let mut keys = HashMap::new();
        while !text.is_empty() {
            let (key, rest) = text
                .split_at(text.find(|one: char| !one.is_ascii_alphabetic()).unwrap_or(text.len()));
            let is_part =
                |one: char| one.is_ascii_digit() || (key == "eps" && ".e-+".contains(one));
            let (value, rest) = rest.split_at(rest.find(|one| !is_part(one)).unwrap_or(rest.len()));
            let is_spatial = matches!(key.as_bytes(), &[first, b'd' | b'h' | b'w'] if spatial.as_bytes().contains(&first));
            if !(plain.contains(&key) || is_spatial) || value.is_empty() {
                return Err(bad_input!(
                    "{text:?} does not start with one of this driver's keys and a number"
                ));
            }
            keys.insert(key, value);
            text = rest.trim_start_matches('_');
        }
        Ok(Self(keys))
    }

    fn get(&self, key: &str) -> Result<Option<i64>> {
        match self.0.get(key).map(|value| number(key, value)).transpose()? {
            Some(value) if value > LARGEST => Err(bad_input!("{key} may be at most {LARGEST}")),
            value => Ok(value),
        }
    }

    pub fn or(&self, key: &str, usual: usize) -> Result<usize> {
        Ok(self.get(key)?.map_or(usual, |value| value as usize))
    }

    pub fn required(&self, key: &str) -> Result<usize> {
        Ok(self.get(key)?.ok_or_else(|| bad_input!("it has no {key}"))? as usize)
    }

    pub fn epsilon(&self, usual: f64) -> Result<f64> {
        self.0.get("eps").map_or(Ok(usual), |value| number("eps", value))
    }

    /// The letter whose keys describe each spatial axis. `marks` are the keys that make an axis count.
    fn letters(&self, marks: &[(char, i64)]) -> Result<Vec<char>> {
        let is_given = |axis: char| {
            marks.iter().any(|&(key, usual)| {
                self.get(&format!("{key}{axis}")).ok().flatten().is_some_and(|value| value != usual)
            })
        };
        Ok(match ['d', 'h', 'w'].map(is_given) {
            [true, true, true] => vec!['d', 'h', 'w'],
            [true, false, false] => vec!['d'; 3],
            [true, ..] => {
                return Err(bad_input!("with d, both or neither of h and w must be given"));
            }
            [_, true, true] => vec!['h', 'w'],
            [_, true, false] => vec!['h'; 2],
            [_, false, true] => vec!['w'],
            _ => vec![],
        })
    }

    /// The spatial extents, for a driver with no window.
    pub fn sizes(&self) -> Result<Vec<usize>> {
        self.letters(&[('i', 0)])?
            .into_iter()
            .map(|axis| self.required(&format!("i{axis}")))
            .collect()
    }

    /// For a pool, a dilation alone makes no axis.
    pub fn window(&self, is_transposed: bool, is_pool: bool) -> Result<Vec<Axis>> {
        let marks = [('i', 0), ('o', 0), ('k', 0), ('s', 1), ('p', -1), ('d', 0)];
        let letters = self.letters(&marks[..marks.len() - usize::from(is_pool)])?;
        if letters.is_empty() {
            return Err(bad_input!("it has no spatial axis"));
        }
        letters.into_iter().map(|letter| self.axis(letter, is_transposed)).collect()
    }

    fn axis(&self, letter: char, is_transposed: bool) -> Result<Axis> {
        let key = |first: char| format!("{first}{letter}");
        let (inputs, taps) = (self.required(&key('i'))?, self.required(&key('k'))?);
        let (stride, dilation) = (self.or(&key('s'), 1)?, self.or(&key('d'), 0)? + 1);
        if taps == 0 || stride == 0 {
            return Err(bad_input!("k{letter} and s{letter} must be at least 1"));
        }
        let (i, s, span) = (inputs as i64, stride as i64, ((taps - 1) * dilation + 1) as i64);
        let (given, before) = (self.get(&key('o'))?.filter(|&o| o > 0), self.get(&key('p'))?);
        let o = given.unwrap_or(match is_transposed {
            false => (i - span + 2 * before.unwrap_or(0)) / s + 1,
            true => (i - 1) * s + span - 2 * before.unwrap_or(0),
        });
        let total = if is_transposed {
            (i - 1) * s + span - o
        } else {
            (o - 1).saturating_mul(s) + span - i
        };
        let before = before.unwrap_or(if given.is_some() { total / 2 } else { 0 });
        Ok(Axis {
            inputs,
            taps,
            stride,
            dilation,
            padding: [before, total - before].map(|side| side as isize),
        })
    }
}

/// One field of each axis.
pub fn each<T>(axes: &[Axis], field: impl Fn(&Axis) -> T) -> Vec<T> {
    axes.iter().map(field).collect()
}

//! The options that describe a problem, whose values are crossed.

use std::fmt;

use wootz::DType;

use super::super::layers::{Order, channels_first, channels_last};
use super::super::{choice, crossed, number};
use crate::error::{Result, bad_input};

const NAMES: [&str; 17] = [
    "dir",
    "dt",
    "sdt",
    "ddt",
    "bia-dt",
    "stag",
    "wtag",
    "dtag",
    "tag",
    "mb",
    "alg",
    "flags",
    "axis",
    "attr-post-ops",
    "attr-scales",
    "attr-zero-points",
    "attr-fpmath",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    /// Training, with a bias.
    ForwardWithBias,
    Forward,
    Inference,
    Data,
    Weights,
    WeightsAndBias,
    DataAndParameters,
}

/// The values of each option.
#[derive(Default)]
pub struct Lists([Vec<String>; NAMES.len()]);

/// One value of each option, which is empty for the default.
pub struct Settings<'a>([&'a str; NAMES.len()]);

impl Lists {
    pub fn set(&mut self, name: &str, values: &str) -> Result<()> {
        let at = NAMES.iter().position(|known| *known == name.replace('_', "-"));
        let at = at.ok_or_else(|| bad_input!("unknown option \"--{name}\""))?;
        self.0[at] = values.split(',').map(String::from).collect();
        Ok(())
    }

    pub fn combination_count(&self) -> usize {
        self.0.iter().map(|values| values.len().max(1)).fold(1, usize::saturating_mul)
    }

    pub fn combinations(&self) -> Result<impl Iterator<Item = Settings<'_>>> {
        let indices = crossed(self.0.each_ref().map(|values| values.len().max(1)))?;
        Ok(indices.map(|indices| {
            Settings(std::array::from_fn(|at| self.0[at].get(indices[at]).map_or("", |one| one)))
        }))
    }
}

pub fn dtype(name: &str) -> Result<DType> {
    use DType::*;
    choice(
        "type",
        name,
        &[
            ("f32", F32),
            ("f16", F16),
            ("bf16", Bf16),
            ("f64", F64),
            ("s32", I32),
            ("s8", I8),
            ("u8", U8),
        ],
    )
}

impl<'a> Settings<'a> {
    pub fn text(&self, name: &str) -> &'a str {
        NAMES.iter().position(|&known| known == name).map_or("", |at| self.0[at])
    }

    pub fn or(&self, name: &str, usual: &'a str) -> &'a str {
        Some(self.text(name)).filter(|text| !text.is_empty()).unwrap_or(usual)
    }

    pub fn direction(&self, usual: &'a str) -> Result<Direction> {
        use Direction::*;
        let directions = [
            ("FWD_B", ForwardWithBias),
            ("FWD_D", Forward),
            ("FWD_I", Inference),
            ("BWD_D", Data),
            ("BWD_W", Weights),
            ("BWD_WB", WeightsAndBias),
            ("BWD_DW", DataAndParameters),
        ];
        choice("direction", self.or("dir", usual), &directions)
    }

    /// Those of the source, the weights and the destination.
    pub fn types(&self) -> Result<[DType; 3]> {
        let given = self.or("dt", self.or("sdt", "f32"));
        match given.split(':').map(dtype).collect::<Result<Vec<_>>>()?[..] {
            [all] => Ok([all, all, dtype(self.or("ddt", given))?]),
            [source, destination] => Ok([source, source, destination]),
            [source, weights, destination] => Ok([source, weights, destination]),
            _ => Err(bad_input!("--dt takes up to three types, not {given:?}")),
        }
    }

    /// `--mb`, or else the descriptor's.
    pub fn batch(&self, described: usize) -> Result<usize> {
        Ok(Some(number("--mb", self.or("mb", "0"))?)
            .filter(|&batch| batch > 0)
            .unwrap_or(described))
    }

    /// None for `any`, and for a blocked format, which leave the choice to us.
    pub fn order(&self, name: &str, usual: &'a str, rank: usize) -> Result<Option<Order>> {
        let tag = self.or(name, usual);
        if tag.eq_ignore_ascii_case("any") || tag.contains(|one: char| one.is_ascii_digit()) {
            return Ok(None);
        }
        let (tag, mut order) = (tag.to_ascii_lowercase(), Order::new());
        // Letters count the axes, or name them as in nhwc, hwio and tnc.
        let names = match (tag.contains('t'), tag.contains('n'), tag.contains('o')) {
            (true, ..) => "tnc".into(),
            (_, false, false) => "abcdefghijkl".into(),
            (_, is_data, _) => {
                [if is_data { "nc" } else { "oi" }, &"dhw"[5_usize.saturating_sub(rank).min(3)..]]
                    .concat()
            }
        };
        for letter in tag.trim_start_matches('g').chars() {
            match names.find(letter) {
                None if letter == 'x' => order.extend(2..rank),
                Some(1) if rank == 1 && tag.contains('x') => {}
                axis => order.push(axis.unwrap_or(rank)),
            }
        }
        if order.len() != rank || !(0..rank).all(|axis| order.contains(&axis)) {
            return Err(bad_input!("--{name}={tag} is no order of {rank} axes"));
        }
        Ok(Some(order))
    }

    /// For images, where our choice is channels-last.
    pub fn image_order(&self, name: &str, usual: &'a str, rank: usize) -> Result<Order> {
        Ok(self.order(name, usual, rank)?.unwrap_or_else(|| channels_last(rank)))
    }

    /// For matrices and rows, where it is row-major.
    pub fn plain_order(&self, name: &str, rank: usize) -> Result<Order> {
        Ok(self.order(name, "any", rank)?.unwrap_or_else(|| channels_first(rank)))
    }
}

/// Those that are set, as options, each with a space after it.
impl fmt::Display for Settings<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut set = NAMES.iter().zip(self.0).filter(|(_, value)| !value.is_empty());
        set.try_for_each(|(name, value)| write!(f, "--{name}={value} "))
    }
}

//! The labels of an operation's modes, as text or as numbers.

use std::fmt;

use smallvec::SmallVec;
use wootz_core::{MAX_RANK, invalid};

use crate::Result;

const MAX_OPERANDS: usize = 10_000;

/// The label of one mode in [`Subscripts::numbered`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Label {
    /// Modes with the same number share an index.
    Number(u32),
    /// Stands for all the modes that have no label, as `...` does in text.
    Ellipsis,
}

impl From<u32> for Label {
    fn from(number: u32) -> Self {
        Self::Number(number)
    }
}

/// Names the modes of each input and of the output, in the language of `numpy.einsum`.
///
/// Text such as `"...ij,...jk->...ik"` converts with `into`. A label is an ASCII letter or any
/// character beyond ASCII, and white space is ignored. Modes with one label share an index, and
/// one of extent 1 is broadcast. A label that an input repeats selects a diagonal. Without `->`,
/// the output has the modes of the ellipsis, then the labels that occur once, in ascending order.
///
/// Mistakes are reported when the operation is planned or run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subscripts(Form);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Form {
    /// UTF-8. Held inline, so that finding a cached plan allocates nothing.
    Text(SmallVec<[u8; 64]>),
    Numbered(Terms),
}

/// Parsed subscripts. A character's number is its code point.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Terms {
    pub inputs: Vec<Vec<Label>>,
    pub output: Option<Vec<Label>>,
}

impl Subscripts {
    /// Labels that are numbers: a list per input, and the output's unless it is implicit.
    ///
    /// ```
    /// use wootz::{Subscripts, View};
    ///
    /// let transpose = Subscripts::numbered([[700, 3]], Some([3, 700]));
    /// let x = View::new(&[1, 2, 3, 4, 5, 6], &[2, 3])?;
    /// assert_eq!(wootz::einsum(transpose, &[x])?.to_vec::<i32>()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), wootz::Error>(())
    /// ```
    pub fn numbered<L: IntoIterator<Item: Into<Label>>>(
        inputs: impl IntoIterator<Item = L>,
        output: Option<impl IntoIterator<Item: Into<Label>>>,
    ) -> Self {
        Self(Form::Numbered(Terms {
            inputs: inputs
                .into_iter()
                .map(|list| list.into_iter().map(Into::into).collect())
                .collect(),
            output: output.map(|list| list.into_iter().map(Into::into).collect()),
        }))
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(self.0, Form::Text(_))
    }

    pub(super) fn terms(&self) -> Result<Terms> {
        match &self.0 {
            Form::Numbered(terms) => Ok(terms.clone()),
            Form::Text(bytes) => parse(&String::from_utf8_lossy(bytes)),
        }
    }
}

pub(super) fn check_operand_count(count: usize) -> Result<()> {
    if count > MAX_OPERANDS {
        return Err(invalid!("there are {count} inputs, and the limit is {MAX_OPERANDS}"));
    }
    Ok(())
}

/// Refuses subscripts with too many inputs or modes, before any memory is spent on them.
pub fn check_limits(text: &str) -> Result<()> {
    check_operand_count(text.matches(',').count() + 1)?;
    let labels =
        |term: &str| term.chars().filter(|&one| one != '.' && !one.is_whitespace()).count();
    match text.split([',', '-', '>']).map(labels).max() {
        Some(modes) if modes > MAX_RANK => {
            Err(invalid!("a tensor has {modes} modes, and the limit is {MAX_RANK}"))
        }
        _ => Ok(()),
    }
}

fn parse(text: &str) -> Result<Terms> {
    check_limits(text)?;
    let compact: String = text.split_whitespace().collect();
    let (inputs, output) = compact.split_once("->").unzip();
    Ok(Terms {
        inputs: inputs.unwrap_or(&compact).split(',').map(parse_term).collect::<Result<_>>()?,
        output: output.map(parse_term).transpose()?,
    })
}

fn parse_term(term: &str) -> Result<Vec<Label>> {
    let mut labels = Vec::with_capacity(term.len());
    for (position, run) in term.split("...").enumerate() {
        if position > 0 {
            labels.push(Label::Ellipsis);
        }
        for symbol in run.chars() {
            if symbol.is_ascii() && !symbol.is_ascii_alphabetic() {
                return Err(invalid!(
                    "{symbol:?} in the subscripts {term:?} is not a label; use letters, \"...\", \",\" between inputs and one \"->\""
                ));
            }
            labels.push(Label::Number(symbol.into()));
        }
    }
    Ok(labels)
}

impl From<&str> for Subscripts {
    #[inline]
    fn from(text: &str) -> Self {
        Self(Form::Text(SmallVec::from_slice(text.as_bytes())))
    }
}

impl From<&String> for Subscripts {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for Subscripts {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl fmt::Display for Subscripts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms = match &self.0 {
            Form::Text(bytes) => return String::from_utf8_lossy(bytes).fmt(f),
            Form::Numbered(terms) => terms,
        };
        let spell = |labels: &Vec<Label>| -> String {
            let spell_one = |label: &Label| match label {
                Label::Number(number) => format!("[{number}]"),
                Label::Ellipsis => "...".into(),
            };
            labels.iter().map(spell_one).collect()
        };
        f.write_str(&terms.inputs.iter().map(spell).collect::<Vec<_>>().join(","))?;
        terms.output.iter().try_for_each(|output| write!(f, "->{}", spell(output)))
    }
}

//! A test configuration, as its YAML has it. Every key holds a list, which may be left empty.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, Deserialize, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor};

use super::names::{Algorithm, LogLevel, MemoryLayout, Operator, Type, Workspace};
use crate::error::{Result, bad_input};

/// An entry of a list, with its line.
pub type Entry<T> = serde_saphyr::Spanned<T>;

/// A list, or one value that stands for a list of one.
#[derive(Clone)]
pub struct Several<T>(pub Vec<T>);

macro_rules! keys {
    ($($field:ident $name:literal $type:ty,)*) => {
        #[derive(Default)]
        pub struct File {
            $(pub $field: Vec<$type>,)*
        }

        impl<'de> Visitor<'de> for File {
            type Value = Self;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("keys such as \"Lengths\", with their lists")
            }

            fn visit_map<Map: MapAccess<'de>>(mut self, mut map: Map) -> Result<Self, Map::Error> {
                while let Some(key) = map.next_key::<String>()? {
                    match key.trim() {
                        $(key if key.eq_ignore_ascii_case($name) => {
                            self.$field.extend(map.next_value::<Option<Vec<$type>>>()?.into_iter().flatten());
                        })*
                        _ => return Err(de::Error::unknown_field(&key, &[$($name),*])),
                    }
                }
                Ok(self)
            }
        }
    };
}

keys! {
    log_levels "Log Level" LogLevel,
    types "Tensor Data Types" Entry<Vec<Type>>,
    algorithms "Algorithm Types" Algorithm,
    operators "Operators" Entry<Several<Operator>>,
    workspaces "Worksize Prefs" Workspace,
    alphas "Alphas" Several<f64>,
    betas "Betas" Several<f64>,
    gammas "Gammas" Several<f64>,
    lengths "Lengths" Entry<Vec<Several<usize>>>,
    ranges "Ranges" Entry<Vec<usize>>,
    random_ranges "Random Ranges" Entry<Vec<usize>>,
    strides "Strides" Entry<Vec<Vec<isize>>>,
    modes "Modes" Entry<Vec<Vec<i32>>>,
    permuted "Permuted Dims" Entry<Vec<usize>>,
    kept "Output Dims" Entry<Vec<usize>>,
    layouts "Memory Layout" MemoryLayout,
}

impl<'de> Deserialize<'de> for File {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self::default())
    }
}

pub fn parse(text: &str) -> Result<File> {
    serde_saphyr::from_str(text).map_err(|error| bad_input!("{}", error.without_snippet()))
}

pub fn line<T>(entry: &Entry<T>) -> usize {
    entry.referenced.line() as usize
}

struct SeveralVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Several<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(SeveralVisitor(PhantomData)).map(Self)
    }
}

macro_rules! visit_one {
    ($($method:ident $type:ty),*) => {$(
        fn $method<E: de::Error>(self, value: $type) -> Result<Vec<T>, E> {
            T::deserialize(value.into_deserializer()).map(|one| vec![one])
        }
    )*};
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for SeveralVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value or a list of them")
    }

    fn visit_seq<List: SeqAccess<'de>>(self, mut list: List) -> Result<Vec<T>, List::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect()
    }

    visit_one!(visit_u64 u64, visit_i64 i64, visit_f64 f64, visit_str &str);
}

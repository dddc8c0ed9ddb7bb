//! The values in a saved graph, and the tables that spell operations with them.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use serde_json::{Map, Value as Json, json};
use wootz_core::{ACTIVATIONS, invalid};

use crate::nn::Activation;
use crate::{BinaryOp, Complex, DType, Error, Precision, ReduceOp, Result, Scalar, UnaryOp};

/// A JSON object that is being written, or used up.
#[derive(Default)]
pub(crate) struct Attributes(pub Map<String, Json>);

impl Attributes {
    pub fn put(&mut self, key: &str, value: &impl Field) {
        self.0.insert(key.into(), value.write());
    }

    pub fn put_unless_default<T: Field + Default + PartialEq>(&mut self, key: &str, value: &T) {
        if *value != T::default() {
            self.put(key, value);
        }
    }

    /// A key that is absent counts as null.
    pub fn take<T: Field>(&mut self, key: &str) -> Result<T> {
        match self.0.remove(key) {
            Some(json) => T::read(json).map_err(|error| error.within(format_args!("{key:?}"))),
            None => T::read(Json::Null).map_err(|_| invalid!("{key:?} is missing")),
        }
    }

    pub fn take_or_default<T: Field + Default>(&mut self, key: &str) -> Result<T> {
        Ok(self.take::<Option<T>>(key)?.unwrap_or_default())
    }

    /// Fails if a key was not taken, since it may have been meant to change the result.
    pub fn finish(self) -> Result<()> {
        self.0.keys().next().map_or(Ok(()), |key| Err(invalid!("the key {key:?} is unknown here")))
    }
}

pub(crate) trait Field: Sized {
    fn write(&self) -> Json;

    fn read(json: Json) -> Result<Self>;
}

pub(crate) fn unexpected(json: &Json, wanted: &str) -> Error {
    invalid!("{:.60} is not {wanted}", json.to_string())
}

/// Gives the functions `spell` and `spelled`, from names and what is both a pattern and an expression.
macro_rules! spellings {
    ($type:ty: $($name:literal => ($($form:tt)*) [$($field:ident),*],)*) => {
        #[allow(unused_parens, unreachable_patterns)]
        fn spell(value: &$type, attributes: &mut Attributes) -> Option<&'static str> {
            match value.clone() {
                $($($form)* => {
                    $(attributes.put(stringify!($field), &$field);)*
                    Some($name)
                })*
                _ => None,
            }
        }

        fn spelled(name: &str, attributes: &mut Attributes) -> Result<Option<$type>> {
            Ok(Some(match name {
                $($name => {
                    $(let $field = attributes.take(stringify!($field))?;)*
                    $($form)*
                })*
                _ => return Ok(None),
            }))
        }
    };
}

/// Makes a field of an enum whose variants hold nothing.
macro_rules! named {
    ($type:ident: $($variant:ident $name:literal),*) => {
        impl $crate::graph::file::attributes::Field for $type {
            fn write(&self) -> serde_json::Value {
                match self { $(Self::$variant => $name.into(),)* }
            }

            fn read(json: serde_json::Value) -> Result<Self> {
                match json.as_str() {
                    $(Some($name) => Ok(Self::$variant),)*
                    _ => Err($crate::graph::file::attributes::unexpected(
                        &json,
                        &format!("one of {}", [$($name),*].join(", ")),
                    )),
                }
            }
        }
    };
}
pub(crate) use {named, spellings};

macro_rules! plain {
    ($($type:ty: $wanted:literal),*) => {$(
        impl Field for $type {
            fn write(&self) -> Json {
                json!(self)
            }

            fn read(json: Json) -> Result<Self> {
                let error = unexpected(&json, $wanted);
                serde_json::from_value(json).map_err(|_| error)
            }
        }
    )*};
}
plain!(bool: "true or false", u32: "a count", u64: "a count", usize: "a count");
plain!(i64: "a whole number", isize: "a whole number", String: "text");

macro_rules! parsed {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn write(&self) -> Json {
                self.name().into()
            }

            fn read(json: Json) -> Result<Self> {
                String::read(json)?.parse()
            }
        }
    )*};
}
parsed!(DType, Precision, ReduceOp, UnaryOp, BinaryOp);

impl Field for Attributes {
    fn write(&self) -> Json {
        self.0.clone().into()
    }

    fn read(json: Json) -> Result<Self> {
        match json {
            Json::Object(map) => Ok(Self(map)),
            other => Err(unexpected(&other, "an object")),
        }
    }
}

impl Field for Arc<str> {
    fn write(&self) -> Json {
        (**self).into()
    }

    fn read(json: Json) -> Result<Self> {
        String::read(json).map(Into::into)
    }
}

/// JSON's numbers are finite, so the others are text.
impl Field for f64 {
    fn write(&self) -> Json {
        if self.is_finite() { json!(self) } else { self.to_string().into() }
    }

    fn read(json: Json) -> Result<Self> {
        let number = json.as_f64().or_else(|| json.as_str()?.parse().ok());
        number.ok_or_else(|| unexpected(&json, "a number"))
    }
}

impl Field for Scalar {
    fn write(&self) -> Json {
        let Complex { re, im } = self.to_complex();
        match self.to_integer().filter(|&whole| whole != 0) {
            Some(whole @ ..0) => json!(whole as i64),
            Some(whole) => json!(whole as u64),
            None if im == 0.0 => re.write(),
            None => [re, im].write(),
        }
    }

    fn read(json: Json) -> Result<Self> {
        match (json.as_i64(), json.as_u64()) {
            (Some(whole), _) => Ok(whole.into()),
            (_, Some(whole)) => Ok(whole.into()),
            _ if json.is_array() => {
                Field::read(json).map(|[re, im]: [f64; 2]| Complex::new(re, im).into())
            }
            _ => f64::read(json).map(Into::into),
        }
    }
}

/// A name, or a list of the name and the parameters.
impl Field for Activation {
    fn write(&self) -> Json {
        let (name, all) = (Json::from(self.name()), self.parameters());
        match (1..=all.len()).find(|&count| self.with_parameters(&all[..count]).is_some()) {
            Some(count) => [name].into_iter().chain(all[..count].iter().map(f64::write)).collect(),
            None => name,
        }
    }

    fn read(json: Json) -> Result<Self> {
        let parts = json.as_array().map_or(std::slice::from_ref(&json), Vec::as_slice);
        let found = parts.split_first().and_then(|(name, parameters)| {
            let function = ACTIVATIONS.iter().find(|function| name == function.name())?;
            function.with_parameters(&Vec::read(parameters.into()).ok()?)
        });
        found.ok_or_else(|| unexpected(&json, "an activation with its parameters"))
    }
}

impl<T: Field> Field for Option<T> {
    fn write(&self) -> Json {
        self.as_ref().map_or(Json::Null, T::write)
    }

    fn read(json: Json) -> Result<Self> {
        if json.is_null() { Ok(None) } else { T::read(json).map(Some) }
    }
}

impl<T: Field> Field for Vec<T> {
    fn write(&self) -> Json {
        self.iter().map(T::write).collect()
    }

    fn read(json: Json) -> Result<Self> {
        match json {
            Json::Array(entries) => entries.into_iter().map(T::read).collect(),
            other => Err(unexpected(&other, "a list")),
        }
    }
}

impl<T: Field + Debug> Field for [T; 2] {
    fn write(&self) -> Json {
        self.iter().map(T::write).collect()
    }

    fn read(json: Json) -> Result<Self> {
        Vec::read(json)?.try_into().map_err(|list| invalid!("{list:?} is not a pair"))
    }
}

impl Field for Range<u32> {
    fn write(&self) -> Json {
        [self.start, self.end].write()
    }

    fn read(json: Json) -> Result<Self> {
        Field::read(json).map(|[start, end]: [u32; 2]| start..end)
    }
}

impl<A: Field, B: Field> Field for (A, B) {
    fn write(&self) -> Json {
        json!([self.0.write(), self.1.write()])
    }

    fn read(json: Json) -> Result<Self> {
        match json.as_array().map(Vec::as_slice) {
            Some([a, b]) => Ok((A::read(a.clone())?, B::read(b.clone())?)),
            _ => Err(unexpected(&json, "a pair")),
        }
    }
}

//! A workload's settings, as in `n=2^20`.

use wootz_core::{Result, invalid};

pub(crate) struct Settings<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Settings<'a> {
    pub(crate) fn parse(algorithm: &str, settings: &[&'a str], allowed: &[&str]) -> Result<Self> {
        let mut parsed = Self(Vec::new());
        for setting in settings {
            let pair = setting.split_once('=').filter(|(name, _)| allowed.contains(name));
            let (name, value) = pair.ok_or_else(|| {
                invalid!(
                    "{setting:?} is no setting of {algorithm}, which takes {}=",
                    allowed.join("=, ")
                )
            })?;
            if let Some(earlier) = parsed.text(name) {
                return Err(invalid!("{name} is given twice, as {earlier:?} and {value:?}"));
            }
            parsed.0.push((name, value));
        }
        Ok(parsed)
    }

    pub(crate) fn text(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|&&(known, _)| known == name).map(|&(_, value)| value)
    }

    /// A whole number, or a power as in `2^20`.
    pub(crate) fn count(
        &self,
        name: &str,
        range: std::ops::RangeInclusive<usize>,
    ) -> Result<Option<usize>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        let (base, power) = text.split_once('^').unwrap_or((text, "1"));
        let parts = base.parse::<usize>().ok().zip(power.parse().ok());
        match parts.and_then(|(base, power)| base.checked_pow(power)) {
            Some(count) if range.contains(&count) => Ok(Some(count)),
            Some(count) => Err(invalid!(
                "{name} is {count}, but must be from {} to {}",
                range.start(),
                range.end()
            )),
            None => {
                Err(invalid!("{name} is {text:?}, which is no whole number such as 1000 or 2^20"))
            }
        }
    }

    pub(crate) fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let choose = |text: &str| {
            let found = choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(text));
            found.map(|&(_, choice)| choice).ok_or_else(|| {
                let names: Vec<_> = choices.iter().map(|&(known, _)| known).collect();
                invalid!("{name} is {text:?}, but the choices are {}", names.join(", "))
            })
        };
        self.text(name).map(choose).transpose()
    }
}

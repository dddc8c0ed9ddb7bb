//! Refuses a graph's file that is too large, before it takes memory. Parsed, it takes 25 times its size.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::Path;

use serde_core::de::{
    self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use wootz_core::invalid;

use crate::Result;
use crate::graph::MAX_NODES;
use crate::output_file::in_file;

/// Room for the most nodes that a graph may have.
const LARGEST_FILE: u64 = 512 << 20;
/// Of inputs, constants, outputs or tensors.
const LONGEST_LIST: usize = 3 * MAX_NODES;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The file's JSON.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let too_large =
        || invalid!("a graph's file may have at most {LARGEST_FILE} bytes").within(path.display());
    let (mut file, mut bytes) = (File::open(path).map_err(in_file(path))?, Vec::new());
    // A pipe has no length, and can be read only once.
    match file.metadata().map_err(in_file(path))?.len() {
        length if length > LARGEST_FILE => return Err(too_large()),
        length if length > MAX_NODES as u64 => {
            count_entries(&file).map_err(|error| error.within(path.display()))?;
            file.rewind().map_err(in_file(path))?;
        }
        _ => {}
    }
    if file.take(LARGEST_FILE + 1).read_to_end(&mut bytes).map_err(in_file(path))? as u64
        > LARGEST_FILE
    {
        return Err(too_large());
    }
    if bytes.starts_with(BYTE_ORDER_MARK) {
        bytes.drain(..BYTE_ORDER_MARK.len());
    }
    Ok(bytes)
}

fn count_entries(file: &File) -> Result<()> {
    let mut reader = BufReader::new(file);
    if reader.fill_buf().is_ok_and(|start| start.starts_with(BYTE_ORDER_MARK)) {
        reader.consume(BYTE_ORDER_MARK.len());
    }
    serde_json::Deserializer::from_reader(reader)
        .deserialize_map(Lists)
        .map_err(|error| invalid!("{error}"))
}

struct Lists;

impl<'de> Visitor<'de> for Lists {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a graph")
    }

    fn visit_map<Map: MapAccess<'de>>(self, mut map: Map) -> Result<(), Map::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match &*key {
                "nodes" | "inputs" | "constants" | "outputs" | "tensors" => {
                    map.next_value_seed(List(&key))?
                }
                _ => map.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Ok(())
    }
}

/// By its key.
struct List<'a>(&'a str);

impl<'de> DeserializeSeed<'de> for List<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for List<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a list of {}", self.0)
    }

    fn visit_seq<Entries: SeqAccess<'de>>(
        self,
        mut entries: Entries,
    ) -> Result<(), Entries::Error> {
        let most = if self.0 == "nodes" { MAX_NODES } else { LONGEST_LIST };
        for _ in 0..=most {
            if entries.next_element::<IgnoredAny>()?.is_none() {
                return Ok(());
            }
        }
        Err(de::Error::custom(format_args!("a graph may have at most {most} {}", self.0)))
    }
}

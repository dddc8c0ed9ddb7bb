//! Suite files: tables of cases, read as people and spreadsheets save them.

use std::path::Path;

use wootz::DType;

use super::{Case, check_count};
use crate::error::{Result, bad_input};

/// The header tells which one a file uses.
const SEPARATORS: [u8; 5] = *b"\t;,| ";
const COLUMNS: [&str; 6] = ["name", "einsum", "extents", "algorithm", "settings", "dtype"];

pub fn read(path: &Path) -> Result<Vec<Case>> {
    parse(&crate::text_file::read(path)?).map_err(|error| bad_input!("{}: {error}", path.display()))
}

fn parse(text: &str) -> Result<Vec<Case>> {
    let mut lines = text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty());
    // Anything above the header is a title.
    let header = lines.find_map(|(_, line)| Header::parse(line)).ok_or_else(|| {
        bad_input!(
            "no line is a header with the columns einsum and extents, or algorithm and settings"
        )
    })?;
    check_count(lines.clone().count())?;
    let mut cases = Vec::new();
    for (index, line) in lines {
        let case = header.case(line).map_err(|error| bad_input!("line {}: {error}", index + 1))?;
        cases.extend(case);
    }
    if cases.is_empty() {
        return Err(bad_input!("there are no cases below the header"));
    }
    Ok(cases)
}

struct Header {
    separator: u8,
    /// In lower case.
    columns: Vec<String>,
}

impl Header {
    fn parse(line: &str) -> Option<Self> {
        let line = line.trim_start_matches('#').to_lowercase();
        // Splitting is slow, and every line is asked.
        if !line.contains("einsum") && !line.contains("algorithm") {
            return None;
        }
        let split = |separator| Self { separator, columns: cells(&line, separator) };
        SEPARATORS.into_iter().map(split).find(|header| {
            // Split at spaces, a title that mentions both words would pass too.
            let only_known = header.columns.iter().all(|column| COLUMNS.contains(&&**column));
            let has = |name| header.columns.iter().any(|column| column == name);
            let has_cases =
                (has("einsum") && has("extents")) || (has("algorithm") && has("settings"));
            has_cases && (header.separator != b' ' || only_known)
        })
    }

    /// `None` for a blank line, a comment, or the header again.
    fn case(&self, line: &str) -> Result<Option<Case>> {
        let cells = cells(line, self.separator);
        let is_comment = line.trim_start().starts_with('#');
        if cells.is_empty() || is_comment || Self::parse(line).is_some() {
            return Ok(None);
        }
        let opens_quote = line.split(char::from(self.separator)).any(|cell| cell.starts_with('"'));
        if opens_quote && line.matches('"').count() % 2 == 1 {
            return Err(bad_input!("a quoted cell does not end on its line"));
        }
        if cells.len() > self.columns.len() {
            return Err(bad_input!(
                "there are {} cells, but {} columns; quote a cell that contains {:?}",
                cells.len(),
                self.columns.len(),
                char::from(self.separator)
            ));
        }
        let cell = |name: &str| {
            let mut found = self.columns.iter().zip(&cells).filter(|(column, _)| *column == name);
            match (found.next(), found.next()) {
                (_, Some(_)) => Err(bad_input!("there are two columns called {name}")),
                (first, None) => Ok(first.map(|(_, cell)| &**cell).filter(|cell| !cell.is_empty())),
            }
        };
        let dtype = cell("dtype")?.map_or(Ok(DType::F32), str::parse)?;
        let case = if let Some(subscripts) = cell("einsum")? {
            Case::einsum(subscripts, cell("extents")?.unwrap_or_default(), dtype)?
        } else if let Some(algorithm) = cell("algorithm")? {
            // This program's own CSV has them under the extents.
            Case::workload(
                algorithm,
                cell("settings")?.or(cell("extents")?).unwrap_or_default(),
                dtype,
            )?
        } else {
            return Err(bad_input!("{line:?} has no einsum or algorithm"));
        };
        match cell("name")? {
            // These would garble a terminal, and XML has no way to hold them.
            Some(name) if name.contains(char::is_control) => {
                Err(bad_input!("the name {name:?} has a control character"))
            }
            Some(name) => Ok(Some(case.named(name))),
            None => Ok(Some(case)),
        }
    }
}

/// The trimmed cells of one line, without empty ones at its end.
fn cells(line: &str, separator: u8) -> Vec<String> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .from_reader(line.as_bytes());
    // One record of valid text, held in memory, cannot fail to parse.
    let record = reader.records().next().and_then(|record| record.ok()).unwrap_or_default();
    let mut cells: Vec<_> = record.iter().map(|cell| cell.trim().to_owned()).collect();
    cells.retain(|cell| separator != b' ' || !cell.is_empty());
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_reads_the_same_however_it_was_saved() {
        for text in [
            "name\teinsum\textents\nmm\tik,kj->ij\ti=2,j=3,k=4\n",
            "Name\tEINSUM\t Extents \r\n\r\n mm \tik, kj -> ij\ti = 2, j=3; k=4\t\r\n\t\t\r\n",
            "my einsum extents table\rextents;name;einsum;note\ri=2,j=3,k=4;mm;ik,kj->ij;new\r",
            "name,einsum,extents\n# a comment\nmm,\"ik,kj->ij\",\"i=2,j=3,k=4\"\nname,einsum,extents",
            "\u{feff}# joined\n\u{feff}name\teinsum\textents\nmm\tik,kj->ij\ti=2,j=3,k=4",
            "name  einsum     extents\nmm    ik,kj->ij  i=2,j=3,k=4",
        ] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, text).unwrap();
            let cases = read(file.path()).unwrap();
            let read: Vec<_> =
                cases.iter().map(|one| [&*one.name, &one.expression, &one.extents]).collect();
            assert_eq!(read, [["mm", "ik,kj->ij", "i=2,j=3,k=4"]], "{text:?}");
        }
    }

    #[test]
    fn what_is_ambiguous_or_wrong_is_refused_with_its_line() {
        for (text, expected) in [
            ("mm\tik,kj->ij\ti=2,j=3,k=4", "no line is a header"),
            ("name\teinsum\textents\n\n", "no cases"),
            ("name,einsum,extents\nmm,ik,kj->ij,i=2,j=3,k=4", "line 2: there are 6 cells"),
            ("name\teinsum\textents\n\nsum\ti->\ti=1,024", "line 3: \"024\""),
            ("name\teinsum\textents\nsum\tij->\ti=4", "j of \"ij->\" has no extent"),
            ("name\teinsum\textents\nsum\ti->\ti=4,i=5", "two extents, 4 and 5"),
            ("einsum\textents\tnote\ni->\ti=4\t\"two\nlines\"", "line 2: a quoted cell"),
            ("einsum\textents\textents\ni->\ti=4\ti=5", "two columns called extents"),
            ("algorithm;settings\nsort;n=4\nsort;i=4", "line 3: \"i=4\" is no setting of sort"),
            ("einsum\textents\tdtype\ni->\ti=4\tf31", "unknown element type \"f31\""),
        ] {
            let message = parse(text).err().unwrap().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}

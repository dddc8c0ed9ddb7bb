//! Finds the driver's commands in a log, a script or a plain list of them.

use super::{DRIVER, command};
use crate::error::{Result, bad_input};

/// Visits each one's line number, name and arguments. A line counts if it starts with a command,
/// or else from the driver's name on. A log's other lines do not, but those of a plain list do, so
/// that a mistyped command is reported.
pub fn for_each_command(
    text: &str,
    mut visit: impl FnMut(usize, &str, &[&str]) -> Result<()>,
) -> Result<()> {
    let lines = || text.lines().map(str::trim).map(|line| if is_comment(line) { "" } else { line });
    let is_list =
        lines().any(starts_with_command) && !lines().flat_map(str::split_whitespace).any(is_driver);
    let (mut words, mut first_line) = (Vec::new(), 1);
    for (number, line) in (1..).zip(lines().chain([""])) {
        let mut own = line.trim_end_matches('\\').split_whitespace();
        let is_continued = number > first_line;
        let counts = is_continued || is_list || starts_with_command(line) || own.any(is_driver);
        words.extend(own.take_while(|word| !is_comment(word)));
        if counts && line.ends_with('\\') {
            continue;
        }
        if let [word, arguments @ ..] = &words[..] {
            visit(first_line, word, arguments)
                .map_err(|error| bad_input!("line {first_line}: {error}"))?;
        }
        (words, first_line) = (Vec::new(), number + 1);
    }
    Ok(())
}

fn is_comment(text: &str) -> bool {
    text.starts_with('#')
}

fn starts_with_command(line: &str) -> bool {
    line.split_whitespace().next().and_then(command).is_some()
}

fn is_driver(word: &str) -> bool {
    let mut word = word.trim_end_matches(['"', '\'']);
    while let Some(stem) = without_ending(word, ".exe") {
        word = stem;
    }
    without_ending(word, DRIVER).is_some()
}

/// In any letter case, and with no copy, since every word of a log comes here.
fn without_ending<'a>(word: &'a str, ending: &str) -> Option<&'a str> {
    let (stem, end) = word.split_at_checked(word.len().checked_sub(ending.len())?)?;
    end.eq_ignore_ascii_case(ending).then_some(stem)
}

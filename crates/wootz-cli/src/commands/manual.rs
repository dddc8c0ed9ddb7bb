//! `wootz manual`

use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;

use crate::error::Result;

/// One page, with a section for each subcommand.
pub fn run(command: Command) -> Result<()> {
    let (mut command, out) = (command.disable_help_subcommand(true), &mut io::stdout());
    command.build();
    let page = Man::new(command.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    for subcommand in command.get_subcommands().filter(|one| !one.is_hide_set()) {
        writeln!(out, ".SH WOOTZ {}", subcommand.get_name().to_uppercase())?;
        let (part, mut text) = (Man::new(subcommand.clone()), Vec::new());
        part.render_description_section(&mut text)?;
        part.render_synopsis_section(&mut text)?;
        part.render_options_section(&mut text)?;
        out.write_all(String::from_utf8_lossy(&text).replace("\n.SH ", "\n.SS ").as_bytes())?;
    }
    let ending = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    Ok(writeln!(out, ".SH NOTES\n{ending}\nThe full manual is in share/doc/wootz.")?)
}

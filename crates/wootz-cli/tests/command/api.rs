//! The subcommands, arguments and flags, against `api/command.txt`.

use crate::Sandbox;

const SNAPSHOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../api/command.txt");

/// A line for the command and for each entry of its help, without the prose.
fn describe(sandbox: &Sandbox, command: &str, lines: &mut Vec<String>) {
    lines.push(command.into());
    let help = sandbox.succeed(format!("{command} -h").trim_start_matches("wootz "));
    let (mut section, mut entry) = ("", String::new());
    for line in help.lines() {
        let text = line.trim_start();
        let (indent, spelling) = (line.len() - text.len(), text.split("  ").next().unwrap());
        match (indent, section) {
            (0, _) => section = line,
            (_, "Commands:") if spelling == "help" => {}
            (2, "Commands:") => describe(sandbox, &format!("{command} {spelling}"), lines),
            // Long entries have their prose on the next line, further in.
            (2 | 6, _) if text.starts_with(['-', '<', '[']) => {
                entry = format!("{command} {spelling}");
                lines.push(entry.clone());
            }
            _ => {}
        }
        let values =
            text.split_once("[possible values: ").and_then(|(_, rest)| rest.split_once(']'));
        let values = values.into_iter().flat_map(|(list, _)| list.split(", "));
        lines.extend(values.map(|value| format!("{entry} = {value}")));
    }
}

#[test]
fn the_interface_is_as_recorded() {
    let mut lines = Vec::new();
    describe(&Sandbox::new(), "wootz", &mut lines);
    if std::env::var_os("UPDATE_API").is_some() {
        std::fs::write(SNAPSHOT, lines.join("\n") + "\n").unwrap();
    }
    let recorded =
        Vec::from_iter(std::fs::read_to_string(SNAPSHOT).unwrap().lines().map(String::from));
    let removed = Vec::from_iter(recorded.iter().filter(|line| !lines.contains(line)));
    let added = Vec::from_iter(lines.iter().filter(|line| !recorded.contains(line)));
    assert!(
        lines == recorded,
        "api/command.txt differs. Removed: {removed:#?}\nAdded: {added:#?}\n\
         A removed or changed line breaks users. If you only added to the interface, run\n\
         `UPDATE_API=1 cargo test --test command api` and commit the file."
    );
}

//! Other libraries' files, saved in every usual way.

use crate::Sandbox;
use crate::replay::CONTRACTION;

/// A command that reads the file `f`, and what that holds.
const FILES: [(&str, &str); 3] = [
    ("hiptensor -y f", CONTRACTION),
    ("miopen --batch f", "conv -n 1 -F 1\ngemm -m 5 -n 6 \\\n -k 7\n"),
    ("benchdnn --matmul --batch=f", "--dt=f32,f16\n2x3:3x4\n--reset 2x3:3x5\n"),
];

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn a_file_gives_the_same_cases_however_it_was_saved() {
    let sandbox = Sandbox::new();
    for (arguments, clean) in FILES {
        sandbox.write("f", clean);
        let arguments = &format!("{arguments} --dry-run --device cpu");
        let expected = sandbox.succeed(arguments);
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        for (way, bytes) in [
            ("by Notepad", windows.clone().into_bytes()),
            ("by PowerShell", utf16(&windows, u16::to_le_bytes)),
            ("in big-endian UTF-16", utf16(&windows, u16::to_be_bytes)),
            ("with bare returns", clean.replace('\n', "\r").into()),
            ("with no last line end", clean.trim_end().into()),
            ("with trailing spaces", clean.replace('\n', "  \n").into()),
            ("with blank lines", format!("\n{}", clean.replacen('\n', "\n\n \n", 1)).into()),
            ("joined to a comment", format!("\u{feff}# Zoë's\r\n{windows}").into()),
        ] {
            sandbox.write("f", bytes);
            assert_eq!(sandbox.succeed(arguments), expected, "{arguments}, {way}");
        }
    }
}

#[test]
fn a_file_in_an_encoding_that_cannot_be_told_is_refused() {
    let sandbox = Sandbox::new();
    for (arguments, clean) in FILES {
        for bytes in [[b"# Zo\xeb\n", clean.as_bytes()].concat(), utf16(clean, u16::to_le_bytes)] {
            sandbox.write("f", bytes);
            sandbox.refuse(arguments, "save it as UTF-8");
        }
    }
}

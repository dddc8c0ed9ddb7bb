//! What a system calls its programs and libraries.

use anyhow::{Result, bail};
use xshell::{Shell, cmd};

use super::VERSION;

#[derive(Clone, Copy, PartialEq)]
pub enum System {
    Linux,
    MacOs,
    Mingw,
    Msvc,
}

pub struct Target {
    pub triple: String,
    pub system: System,
    /// Whether it is other than this machine's.
    pub is_foreign: bool,
}

/// One of the C libraries.
pub struct Library {
    /// As CMake and pkg-config find it.
    pub package: &'static str,
    /// As `-l` takes it.
    pub name: &'static str,
    /// As cargo builds it.
    pub crate_name: &'static str,
    /// The number after `.so`, which the crate's build.rs has too.
    pub abi: u32,
    /// That of the interface.
    pub version: &'static str,
}

/// Where a file is built, and where it is installed.
pub struct Placed {
    pub built: String,
    pub installed: String,
}

impl Target {
    pub fn new(shell: &Shell, triple: Option<&str>) -> Result<Self> {
        let host = cmd!(shell, "rustc --print host-tuple").read()?;
        let triple = triple.unwrap_or(&host).to_owned();
        let system = match triple.split('-').skip(2).collect::<Vec<_>>()[..] {
            ["linux", "gnu"] => System::Linux,
            ["darwin"] => System::MacOs,
            ["windows", "gnu"] => System::Mingw,
            ["windows", "msvc"] => System::Msvc,
            _ => bail!("{triple} is not a target for Linux with glibc, macOS or Windows"),
        };
        Ok(Self { is_foreign: triple != host, triple, system })
    }

    pub fn top_folder(&self) -> String {
        format!("wootz-{VERSION}-{}", self.triple)
    }

    pub fn processor(&self) -> &str {
        self.triple.split('-').next().unwrap_or_default()
    }

    pub fn is_windows(&self) -> bool {
        matches!(self.system, System::Mingw | System::Msvc)
    }

    pub fn program(&self, name: &str) -> String {
        format!("{name}{}", if self.is_windows() { ".exe" } else { "" })
    }

    /// What a program loads.
    pub fn shared(&self, Library { name, crate_name, abi, .. }: &Library) -> Placed {
        let (built, installed) = match self.system {
            System::Linux => (format!("lib{crate_name}.so"), format!("lib/lib{name}.so.{abi}")),
            System::MacOs => {
                (format!("lib{crate_name}.dylib"), format!("lib/lib{name}.{abi}.dylib"))
            }
            // The import library has the DLL's name in it.
            _ => (format!("{crate_name}.dll"), format!("bin/{crate_name}.dll")),
        };
        Placed { built, installed }
    }

    /// What the linker looks for: an import library on Windows, and elsewhere a link.
    pub fn linked(&self, Library { name, crate_name, .. }: &Library) -> Placed {
        let (built, installed) = match self.system {
            System::Linux => (String::new(), format!("lib/lib{name}.so")),
            System::MacOs => (String::new(), format!("lib/lib{name}.dylib")),
            System::Mingw => (format!("lib{crate_name}.dll.a"), format!("lib/lib{name}.dll.a")),
            System::Msvc => (format!("{crate_name}.dll.lib"), format!("lib/{name}.lib")),
        };
        Placed { built, installed }
    }

    pub fn archived(&self, Library { name, crate_name, .. }: &Library) -> Placed {
        let (built, installed) = match self.system {
            System::Msvc => (format!("{crate_name}.lib"), format!("lib/{name}_static.lib")),
            _ => (format!("lib{crate_name}.a"), format!("lib/lib{name}.a")),
        };
        Placed { built, installed }
    }

    /// What the static library needs of the system.
    pub fn system_libraries(&self) -> &'static [&'static str] {
        match self.system {
            System::Linux => &["pthread", "dl", "rt", "m"],
            System::MacOs => &["iconv"],
            _ => &["advapi32", "dbghelp", "ntdll", "ole32", "shell32", "userenv", "ws2_32"],
        }
    }
}

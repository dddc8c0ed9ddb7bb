//! A run-time compiler. NVRTC and hipRTC have the same calls under different names.

use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use libloading::Library;
use wootz_core::{Error, Result, compile_error, io_error};

type Program = *mut c_void;
type Strings = *const *const c_char;

/// Opens a vendor's library, or says why it cannot.
pub(crate) fn open_library(path: &Path) -> Result<Library, String> {
    // SAFETY: loading a vendor's library runs only its own initialisers.
    unsafe { open_with_its_neighbours(path) }.map_err(|error| {
        let cause =
            std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
        format!("{} could not be opened: {cause}", path.display())
    })
}

/// Windows looks for what a library needs beside it only when told to.
///
/// # Safety
/// As for [`Library::new`].
unsafe fn open_with_its_neighbours(path: &Path) -> Result<Library, libloading::Error> {
    #[cfg(windows)]
    if path.has_root() {
        use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
        // The flag takes only backslashes.
        let path = PathBuf::from_iter(path.components());
        // SAFETY: the caller's promise is passed on.
        return unsafe { Library::load_with_flags(path, LOAD_WITH_ALTERED_SEARCH_PATH) }
            .map(Into::into);
    }
    // SAFETY: the caller's promise is passed on.
    unsafe { Library::new(path) }
}

/// How a vendor names the calls.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    /// What every call starts with.
    pub prefix: &'static str,
    /// The word for the binary, as in `GetCUBIN`.
    pub binary: &'static str,
}

/// A compiler's library that has been found, and is opened on first use.
pub(crate) struct Compiler {
    dialect: Dialect,
    /// The libraries to open, in order. The last is the compiler.
    files: Vec<PathBuf>,
    identity: String,
    libraries: OnceLock<Result<Vec<ManuallyDrop<Library>>, String>>,
}

impl Compiler {
    /// `companions` are libraries that it needs but would not find by itself.
    pub(super) fn new(dialect: Dialect, path: &Path, companions: Vec<PathBuf>) -> Result<Self> {
        let files: Vec<_> = companions.into_iter().chain([path.into()]).collect();
        let mut identity = dialect.prefix.to_owned();
        for file in &files {
            let about = file.metadata().map_err(|source| io_error(file.clone(), source))?;
            identity += &format!(" {}", about.len());
        }
        Ok(Self { dialect, files, identity, libraries: OnceLock::new() })
    }

    /// Tells builds apart without opening the library, which takes longer than a cached call may.
    /// The path is left out, so that a cache can move to another machine.
    pub(super) fn identity(&self) -> &str {
        &self.identity
    }

    pub(super) fn path(&self) -> &Path {
        &self.files[self.files.len() - 1]
    }

    /// Major and minor.
    pub fn version(&self) -> Result<(u32, u32)> {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: this is the call's type, and it writes two numbers.
        unsafe {
            self.symbol::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>("Version")?(
                &mut major, &mut minor,
            )
        };
        Ok((major as u32, minor as u32))
    }

    /// Its version and place.
    pub fn describe(&self) -> Result<String> {
        let (major, minor) = self.version()?;
        Ok(format!("{major}.{minor} at {}", self.path().display()))
    }

    /// # Safety
    /// `F` is the type of the call with this name.
    unsafe fn symbol<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type.
        unsafe { self.symbol_in(self.files.len() - 1, &format!("{}{name}", self.dialect.prefix)) }
    }

    /// A call of the first companion, by its full name.
    ///
    /// # Safety
    /// `F` is the call's type.
    pub(super) unsafe fn companion_symbol<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type.
        unsafe { self.symbol_in(0, name) }
    }

    /// # Safety
    /// `F` is the type of the call with this name in the file with this index.
    unsafe fn symbol_in<F: Copy>(&self, file: usize, name: &str) -> Result<F> {
        let opened = self.libraries.get_or_init(|| {
            // Compilers register exit handlers, so they are never closed.
            let open = |path: &PathBuf| open_library(path).map(ManuallyDrop::new);
            self.files.iter().map(open).collect()
        });
        let libraries = opened.as_ref().map_err(|reason| Error::Unavailable(reason.clone()))?;
        // SAFETY: the caller vouches for the type, and the library is never closed.
        let symbol = unsafe { libraries[file].get::<F>(name) };
        symbol.map(|symbol| *symbol).map_err(|_| {
            Error::Unavailable(format!("{} has no {name}", self.files[file].display()))
        })
    }

    /// A program's log or binary.
    ///
    /// # Safety
    /// The program is live, and `what` names a pair of calls that size and fetch bytes.
    unsafe fn fetch(&self, program: Program, what: &str) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: these are the calls' types, and the second writes as many bytes as the first says.
        unsafe {
            let measure: unsafe extern "C" fn(Program, *mut usize) -> c_int =
                self.symbol(&format!("Get{what}Size"))?;
            let get: unsafe extern "C" fn(Program, *mut u8) -> c_int =
                self.symbol(&format!("Get{what}"))?;
            measure(program, &mut size);
            let mut bytes = vec![0; size + 1];
            get(program, bytes.as_mut_ptr());
            bytes.truncate(size);
            Ok(bytes)
        }
    }

    pub(super) fn compile(&self, entry: &str, text: &str, flags: &[String]) -> Result<Vec<u8>> {
        let failure = |log: String| compile_error(entry, log);
        let terminated =
            |text: &str| CString::new(text).map_err(|error| failure(error.to_string()));
        let (text, name) = (terminated(text)?, terminated(&format!("{entry}.cu"))?);
        let flags = flags.iter().map(|flag| terminated(flag)).collect::<Result<Vec<_>>>()?;
        let flags: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
        // SAFETY: these are the calls' types, the strings outlive them, and the program is
        // destroyed once, after its last use.
        unsafe {
            let create: unsafe extern "C" fn(
                *mut Program,
                *const c_char,
                *const c_char,
                c_int,
                Strings,
                Strings,
            ) -> c_int = self.symbol("CreateProgram")?;
            let compile: unsafe extern "C" fn(Program, c_int, Strings) -> c_int =
                self.symbol("CompileProgram")?;
            let destroy: unsafe extern "C" fn(*mut Program) -> c_int =
                self.symbol("DestroyProgram")?;
            let mut program = null_mut();
            match create(&mut program, text.as_ptr(), name.as_ptr(), 0, null(), null()) {
                0 => {}
                status => {
                    return Err(failure(format!(
                        "the compiler refused the text, with status {status}"
                    )));
                }
            }
            let status = compile(program, flags.len() as c_int, flags.as_ptr());
            let (log, binary) =
                (self.fetch(program, "ProgramLog"), self.fetch(program, self.dialect.binary));
            destroy(&mut program);
            let log = String::from_utf8_lossy(&log?).trim_end_matches(['\0', '\n']).to_owned();
            if status != 0 {
                return Err(failure(log));
            }
            tracing::debug!("{log}");
            binary
        }
    }
}

//! Loads plugins, and calls them.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use libloading::Library;
use wootz_core::{Arguments, DeviceInfo, Executable, plugin_error};

use super::abi::{self, CEngine, CKnob, Part, text};
use super::{Engine, Knob, KnobKind};
use crate::graph::Graph;
use crate::output_file::in_file;
use crate::{Error, Result};

/// A library that gives more engines, or an engine with more knobs, is taken to be broken.
const LONGEST_LIST: usize = 1024;

/// One engine of a library.
#[derive(Debug)]
pub(super) struct Plugin {
    pub path: PathBuf,
    pub can_be_recorded: bool,
    name: String,
    choose: abi::Choose,
    compile: abi::Compile,
    run: abi::Run,
    release: abi::Release,
    _library: Arc<Library>,
}

/// The engines of every library in a folder, in the order of the files' names.
pub(super) fn load_folder(folder: &Path) -> Result<Vec<Engine>> {
    let entries = std::fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| std::path::absolute(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(in_file(folder))?;
    paths.retain(|path| {
        path.extension()
            .is_some_and(|end| end.eq_ignore_ascii_case(std::env::consts::DLL_EXTENSION))
    });
    paths.sort();
    let load = |path: PathBuf| load(&path).map_err(|reason| plugin_error(path, reason));
    Ok(paths.into_iter().map(load).collect::<Result<Vec<_>>>()?.concat())
}

fn load(path: &Path) -> Result<Vec<Engine>, String> {
    let reason = |error: libloading::Error| {
        std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
    };
    // SAFETY: the user named the folder, and so vouches for the code in it. The functions have these
    // types in every version, or in the one that was checked.
    unsafe {
        let library = Arc::new(
            Library::new(path)
                .map_err(|error| format!("it cannot be loaded: {}", reason(error)))?,
        );
        let version = library.get::<unsafe extern "C" fn() -> u32>("wootz_plugin_abi");
        let version = version.map_err(|_| "it has no function wootz_plugin_abi")?();
        if version != abi::VERSION {
            return Err(format!(
                "it was built for version {version} of the interface, and this wootz has {}",
                abi::VERSION
            ));
        }
        let engine_at =
            library.get::<unsafe extern "C" fn(usize) -> *const CEngine>("wootz_plugin_engine_at");
        let engine_at = engine_at.map_err(|_| "it has no function wootz_plugin_engine_at")?;
        let listed = Vec::from_iter(
            (0..=LONGEST_LIST).map(|index| engine_at(index)).take_while(|one| !one.is_null()),
        );
        if !(1..=LONGEST_LIST).contains(&listed.len()) {
            return Err("its list of engines is empty, or has no end".into());
        }
        listed.into_iter().map(|listed| engine(listed, path, &library)).collect()
    }
}

/// # Safety
/// `listed` has as many bytes as it says, and its pointers are null or as the header says.
unsafe fn engine(
    listed: *const CEngine,
    path: &Path,
    library: &Arc<Library>,
) -> Result<Engine, String> {
    // SAFETY: the caller vouches for the pointers, and null ones are not read.
    unsafe {
        let (size, least) = ((*listed).struct_size, size_of::<CEngine>());
        if size < least {
            return Err(format!("an engine's struct_size is {size}, but must be at least {least}"));
        }
        let listed = &*listed;
        let name =
            text(listed.name).filter(|name| !name.is_empty()).ok_or("an engine has no name")?;
        let &CEngine {
            choose: Some(choose),
            compile: Some(compile),
            run: Some(run),
            release: Some(release),
            ..
        } = listed
        else {
            return Err(format!(
                "the engine {name:?} lacks one of choose, compile, run and release"
            ));
        };
        let knob = |at: usize| {
            let &CKnob { name, help, default_value, kind, least, most } = (!listed.knobs.is_null()
                && at < LONGEST_LIST)
                .then(|| (*listed.knobs.add(at)).as_ref())??;
            let kind = *[KnobKind::Integer, KnobKind::Real, KnobKind::Text]
                .get(usize::try_from(kind).ok()?)?;
            let knob = Knob {
                name: text(name)?,
                help: text(help).unwrap_or_default(),
                value: String::new(),
                kind,
                range: least..=most,
            };
            Some(Knob { value: knob.checked(&text(default_value)?).ok()?, ..knob })
        };
        let knobs = (0..listed.knob_count).map(|at| {
            knob(at).ok_or_else(|| format!("knob {at} of the engine {name:?} is malformed"))
        });
        let knobs = knobs.collect::<Result<_, _>>()?;
        let can_be_recorded = listed.can_be_recorded != 0;
        let plugin = Plugin {
            path: path.into(),
            can_be_recorded,
            name: name.clone(),
            choose,
            compile,
            run,
            release,
            _library: library.clone(),
        };
        Ok(Engine { name, rank: listed.rank, knobs, plugin: Some(plugin.into()) })
    }
}

impl Plugin {
    pub fn failure(&self, reason: impl std::fmt::Display) -> Error {
        plugin_error(self.path.clone(), format!("the engine {:?} {reason}", self.name))
    }

    /// # Safety
    /// One of its functions has just returned `message` on this thread.
    unsafe fn check(&self, call: &str, message: abi::Message) -> Result<()> {
        // SAFETY: the header asks for null or a C string.
        unsafe { text(message) }
            .map_or(Ok(()), |text| Err(self.failure(format_args!("failed to {call}: {text}"))))
    }

    /// The group of each node, or 0.
    pub fn choose(
        &self,
        graph: &Graph,
        part: &Part,
        device: &DeviceInfo,
        knobs: &[String],
    ) -> Result<Vec<u32>> {
        let mut groups = vec![0; part.nodes.len()];
        // SAFETY: the arguments are as the header says.
        let choose = |described: &_| unsafe {
            self.check("choose", (self.choose)(described, groups.as_mut_ptr()))
        };
        part.describe(graph, device, knobs, false, choose)??;
        Ok(groups)
    }

    /// None if it declines.
    pub fn compile(
        self: &Arc<Self>,
        graph: &Graph,
        part: &Part,
        device: &DeviceInfo,
        knobs: &[String],
    ) -> Result<Option<Compiled>> {
        let (mut plan, mut workspace) = (std::ptr::null_mut(), 0);
        // SAFETY: the arguments are as the header says.
        let compile = |described: &_| unsafe {
            self.check("compile", (self.compile)(described, &mut plan, &mut workspace))
        };
        part.describe(graph, device, knobs, true, compile)??;
        Ok((!plan.is_null()).then(|| Compiled { plugin: self.clone(), plan, workspace }))
    }
}

pub(super) struct Compiled {
    plugin: Arc<Plugin>,
    plan: *mut c_void,
    workspace: usize,
}

// SAFETY: the header says that plans run on any threads at once.
unsafe impl Send for Compiled {}
// SAFETY: as for `Send`.
unsafe impl Sync for Compiled {}

impl Executable for Compiled {
    fn workspace_size(&self) -> usize {
        self.workspace
    }

    unsafe fn run(&self, stream: &wootz_core::Stream, arguments: &Arguments<'_>) -> Result<()> {
        let (plugin, &Arguments { inputs, outputs, workspace, .. }) = (&self.plugin, arguments);
        // SAFETY: the plan is live, and the caller vouches for the arguments.
        unsafe {
            plugin.check(
                "run",
                (plugin.run)(
                    self.plan,
                    inputs.as_ptr(),
                    outputs.as_ptr(),
                    workspace,
                    stream.handle(),
                ),
            )
        }
    }

    fn explain(&self) -> String {
        format!("by the engine {} of {}", self.plugin.name, self.plugin.path.display())
    }
}

impl Drop for Compiled {
    fn drop(&mut self) {
        // SAFETY: this is the plan's one owner.
        unsafe { (self.plugin.release)(self.plan) }
    }
}

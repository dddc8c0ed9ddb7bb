//! The files by which CMake and pkg-config find the libraries. Each finds the prefix from its own
//! place, so the tree can move.

use super::contents::{HIPTENSOR, MIOPEN, WOOTZ};
use super::target::{Library, Target};
use super::tree::{PLAIN, Tree};

pub fn add(tree: &mut Tree, target: &Target) {
    let shared = |library, name, include| shared_target(target, library, name, include);
    let packages = [
        (WOOTZ, [shared(&WOOTZ, "wootz::wootz", "include"), static_target(target)].concat()),
        (
            HIPTENSOR,
            shared(&HIPTENSOR, "hiptensor::hiptensor", "include")
                + &shared(&HIPTENSOR, "hiptensor::hiptensor-1.x", "include/hiptensor-1.x"),
        ),
        (MIOPEN, shared(&MIOPEN, "MIOpen", "include")),
    ];
    for (library, mut targets) in packages {
        let package = library.package;
        if package == WOOTZ.package {
            targets += &command_target(target);
        }
        let config = format!(
            "get_filename_component(_wootz \"${{CMAKE_CURRENT_LIST_DIR}}/../../..\" ABSOLUTE)\n\
             {targets}unset(_wootz)\n"
        );
        let stem = format!("lib/cmake/{package}/{package}-config");
        tree.add_file(&format!("{stem}.cmake"), config, PLAIN);
        tree.add_file(&format!("{stem}-version.cmake"), version_rule(&library), PLAIN);
        tree.add_file(&format!("lib/pkgconfig/{package}.pc"), pkg_config(target, &library), PLAIN);
    }
}

fn imported(name: &str, declaration: &str, properties: &[(&str, String)]) -> String {
    let lines = properties.iter().map(|(key, value)| format!("\n    {key} \"{value}\""));
    let lines = String::from_iter(lines);
    format!(
        "if(NOT TARGET {name})\n  {declaration}\n  set_target_properties({name} PROPERTIES{lines})\nendif()\n"
    )
}

fn in_prefix(path: &str) -> String {
    format!("${{_wootz}}/{path}")
}

fn shared_target(target: &Target, library: &Library, name: &str, include: &str) -> String {
    let mut properties = vec![
        ("IMPORTED_LOCATION", in_prefix(&target.shared(library).installed)),
        ("INTERFACE_INCLUDE_DIRECTORIES", in_prefix(include)),
    ];
    if target.is_windows() {
        properties.push(("IMPORTED_IMPLIB", in_prefix(&target.linked(library).installed)));
    }
    imported(name, &format!("add_library({name} SHARED IMPORTED)"), &properties)
}

fn static_target(target: &Target) -> String {
    let properties = [
        ("IMPORTED_LOCATION", in_prefix(&target.archived(&WOOTZ).installed)),
        ("INTERFACE_INCLUDE_DIRECTORIES", in_prefix("include")),
        ("INTERFACE_LINK_LIBRARIES", target.system_libraries().join(";")),
    ];
    imported("wootz::static", "add_library(wootz::static STATIC IMPORTED)", &properties)
}

fn command_target(target: &Target) -> String {
    let location = ("IMPORTED_LOCATION", in_prefix(&format!("bin/{}", target.program("wootz"))));
    imported("wootz::command", "add_executable(wootz::command IMPORTED)", &[location])
}

/// Every release keeps what earlier ones had.
fn version_rule(Library { version, .. }: &Library) -> String {
    format!(
        "set(PACKAGE_VERSION {version})
if(NOT PACKAGE_FIND_VERSION VERSION_GREATER PACKAGE_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_FIND_VERSION VERSION_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
"
    )
}

fn pkg_config(target: &Target, Library { package, name, version, .. }: &Library) -> String {
    let needed = String::from_iter(target.system_libraries().iter().map(|one| format!(" -l{one}")));
    format!(
        "prefix=${{pcfiledir}}/../..
libdir=${{prefix}}/lib
includedir=${{prefix}}/include

Name: {package}
Description: lib{name}, of the wootz project
Version: {version}
Cflags: -I${{includedir}}
Libs: -L${{libdir}} -l{name}
Libs.private:{needed}
"
    )
}

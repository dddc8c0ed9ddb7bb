//! Gives the library the name that programs linked against MIOpen ask for.

fn main() {
    let flag = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux") => "-soname,libMIOpen.so.1",
        Ok("macos") => "-install_name,@rpath/libMIOpen.1.dylib",
        _ => return,
    };
    println!("cargo::rustc-cdylib-link-arg=-Wl,{flag}");
}

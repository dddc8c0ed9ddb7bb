//! Gives the library the name that it is installed under.

fn main() {
    let flag = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux") => "-soname,libwootz.so.0",
        Ok("macos") => "-install_name,@rpath/libwootz.0.dylib",
        _ => return,
    };
    println!("cargo::rustc-cdylib-link-arg=-Wl,{flag}");
}

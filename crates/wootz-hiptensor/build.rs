//! Gives the library the name that programs linked against hipTensor ask for.

fn main() {
    let flag = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux") => "-soname,libhiptensor.so.0",
        Ok("macos") => "-install_name,@rpath/libhiptensor.0.dylib",
        _ => return,
    };
    println!("cargo::rustc-cdylib-link-arg=-Wl,{flag}");
}

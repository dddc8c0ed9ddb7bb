//! Gives the library the name that programs linked against MIOpen ask for.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libMIOpen.so.1");
    }
}

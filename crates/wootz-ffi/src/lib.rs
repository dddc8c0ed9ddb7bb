//! What the C libraries share. This is not a public interface, and may change in any release.
//!
//! An entry point takes `Option<&T>` for a handle and [`Out`] for a result, so that null is a value
//! to check. Only arrays, text and elements come as raw pointers.

mod arguments;
mod place;
#[cfg(feature = "testing")]
pub mod testing;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;

pub use arguments::{Out, array, give, given, not_null, put, put_all, text};
pub use place::{Scratch, current_device, device_holding, host, stream_on};

/// Runs the body of an entry point. A panic becomes its message.
pub fn contained<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static LOG: Once = Once::new();
    let work = || {
        // A bad WOOTZ_LOG must not fail a program that never asked for a log of its own.
        LOG.call_once(|| drop(wootz_core::log::start()));
        work()
    };
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        format!("a bug in wootz: {}", text.or(panic.downcast_ref().copied()).unwrap_or("a panic"))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_its_message() {
        assert_eq!(super::contained(|| 1), Ok(1));
        assert_eq!(
            super::contained(|| panic!("lost")),
            Err::<(), _>("a bug in wootz: lost".into())
        );
    }
}

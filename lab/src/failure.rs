//! Says again why a test failed. The logs bury the message, and a CI often shows only the end.

use std::{cell::RefCell, panic, sync::Once};

thread_local! {
    static MESSAGE: RefCell<String> = RefCell::default();
}

pub fn keep_messages() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            MESSAGE.set(Vec::from_iter(info.to_string().split_whitespace()).join(" "));
            print(info);
        }));
    });
}

/// The start of this thread's last panic, on one line.
pub fn repeat_message() {
    MESSAGE.with_borrow(|message| eprintln!("---- the test {message:.800}"));
}

//! The C functions behind a library's [`Entry`](crate::abi::Entry).

use super::Module;
use crate::ServerRoom;
use crate::abi::{Bytes, Progress};
use std::any::Any;
use std::cell::Cell;
use std::ffi::c_void;

const MAX_MESSAGE_BYTES: usize = 1000;

thread_local! {
    static LAST_PANIC_PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Hands `module` over to the worker, for the rest of the process.
///
/// # Safety
/// `tables` is readable.
pub unsafe fn open<R: ServerRoom>(mut module: Module<R>, tables: Bytes) -> *mut c_void {
    // The default hook prints, and with backtraces on it is slow and leaks.
    std::panic::set_hook(Box::new(|panic| {
        LAST_PANIC_PLACE
            .set(panic.location().map(|place| format!("{}:{}", place.file(), place.line())));
    }));
    // SAFETY: the caller promises it.
    module.load_tables(unsafe { std::slice::from_raw_parts(tables.start, tables.len) });
    Box::into_raw(Box::new(module)).cast()
}

/// Runs a batch.
///
/// # Safety
/// `module` came from [`open`] with the same `R` and is used by no other call, and `batch` is
/// readable.
pub unsafe extern "C" fn call<R: ServerRoom>(
    module: *mut c_void,
    batch: Bytes,
    progress: &Progress,
) -> Bytes {
    // SAFETY: the caller promises both.
    let (module, batch) = unsafe {
        (&mut *module.cast::<Module<R>>(), std::slice::from_raw_parts(batch.start, batch.len))
    };
    let reports = module.run(batch, progress);
    Bytes { start: reports.as_ptr(), len: reports.len() }
}

pub(super) fn describe_panic(payload: &(dyn Any + Send)) -> String {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let message = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
    let message = &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)];
    match LAST_PANIC_PLACE.take() {
        Some(place) => format!("the game panicked at {place}: {message}"),
        None => format!("the game panicked: {message}"),
    }
}
